// Package soak puts many runs through random faults. SOAK_RUNS and SOAK_SEED choose how many, and which.
package soak

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/apis"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
	"github.com/tekqueue/tekqueue/test/sandbox"
)

func TestSoak(t *testing.T) {
	RunSuite(t, "Soak", sandbox.Options{LeaderElect: true, KeepHistory: true})
}

var ctx = context.Background()

func setting(name string, fallback int) int {
	return Must(strconv.Atoi(cmp.Or(os.Getenv(name), strconv.Itoa(fallback))))
}

// mixedRun draws one of a few kinds of run, and returns how many cells it has.
func mixedRun(random *rand.Rand, name string) (*RunBuilder, int) {
	task := func(name, cpu string) *TaskBuilder {
		return Task(name, "cpu="+cpu).Lasts(time.Duration(200+random.IntN(1500)) * time.Millisecond)
	}
	run, cells := Run(name, task("clone", "500m"), task("build", "2").Over("arch", "amd64", "arm64").After("clone")).Finally(task("report", "250m")), 4
	switch random.IntN(5) {
	case 0:
		run, cells = Run(name, task("build", "3").Sidecar("cpu=500m").FailsAtFirst(), task("test", "1").After("build")), 2
	case 1:
		run, cells = Run(name, task("list", "250m").Yields("archs", "arm64", "s390x"), task("build", "2").OverResult("arch", "list", "archs")), 3
	case 2:
		run, cells = Run(name, task("build", "1").Over("arch", "amd64", "s390x").Mounts("src")).Volume("src", corev1.ReadWriteOnce), 2
	}
	return run.Priority([]string{Low, Low, Low, High}[random.IntN(4)]), cells
}

// interrupt sets a run's status, or with none deletes it.
func interrupt(run *tektonv1.PipelineRun, status string) error {
	if status == "" {
		return Client.Delete(ctx, run)
	}
	return Client.Patch(ctx, run, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"status":%q}}`, status)))
}

var _ = It("loses nothing under faults", Serial, func() {
	total, random := setting("SOAK_RUNS", 30), rand.New(rand.NewPCG(uint64(setting("SOAK_SEED", 1)), 0))
	w := NewWorld(Queue("amd64", "cpu=12", "arm64", "cpu=8", "s390x", "cpu=8"))
	replicas := []*sandbox.Replica{Sandbox.Tekqueue(), Must(Sandbox.AddReplica(ctx))}
	// bounce keeps a program down for up to two seconds. For the first replica that is a webhook outage too.
	bounce := func(p *sandbox.Process) {
		p.Kill()
		time.Sleep(time.Duration(random.IntN(2000)) * time.Millisecond)
		Expect(p.Start()).To(Succeed())
	}
	faults := []func(){
		func() { bounce(replicas[0].Process) }, func() { bounce(replicas[1].Process) },
		func() { bounce(Sandbox.Process("tekton-controller")) }, func() { bounce(Sandbox.Process("kueue")) },
		func() { Expect(Sandbox.RestartAPIServer()).To(Succeed()) },
	}
	// A program that loses its lease exits, and a kubelet would start it again.
	revive := func() {
		for _, r := range replicas {
			Expect(r.Start()).To(Succeed())
		}
	}
	unfinished := func() (names []string) {
		revive()
		for _, run := range w.Runs() {
			if !run.IsDone() {
				names = append(names, run.Name)
			}
		}
		return names
	}
	persist := func(write func() error) {
		GinkgoHelper()
		Eventually(func() error { revive(); return client.IgnoreAlreadyExists(client.IgnoreNotFound(write())) }).WithPolling(200 * time.Millisecond).Should(Succeed())
	}

	cells, interrupted, turns := map[string]int{}, map[string]bool{}, random.Perm(len(faults))
	for i := range total {
		Eventually(func() int { return len(unfinished()) }).WithPolling(200 * time.Millisecond).WithTimeout(3 * time.Minute).Should(BeNumerically("<", 20))
		run, count := mixedRun(random, fmt.Sprint("run-", i))
		cells[run.Name] = count
		persist(func() error { return w.TryCreate(run.DeepCopy()) })
		if victim := fmt.Sprint("run-", max(0, i-random.IntN(15))); random.IntN(12) == 0 {
			target, status := Run(victim).PipelineRun, []string{"", "Cancelled", "StoppedRunFinally"}[random.IntN(3)]
			target.Namespace = w.Namespace
			persist(func() error {
				err := interrupt(target, status)
				if err != nil && strings.Contains(err.Error(), "Once the PipelineRun is complete") {
					return nil
				}
				interrupted[victim] = true
				return err
			})
		}
		// Every kind of fault comes at least once, however short the soak.
		if every := min(25, total/len(faults)); i%every == every-1 {
			faults[turns[i/every%len(faults)]]()
		}
	}
	Eventually(unfinished).WithPolling(time.Second).WithTimeout(4*time.Minute).Should(BeEmpty(), "runs are stuck")
	Eventually(func() []string { revive(); return w.Usage() }).WithTimeout(3 * time.Minute).Should(BeEmpty())
	Eventually(w.Workloads).Should(HaveEach(HaveField("Finalizers", BeEmpty())))
	AddReportEntry("outcomes", judge(w, cells, interrupted))
})

// judge checks each run against its TaskRuns and pods, and counts how the runs ended.
func judge(w *World, cells map[string]int, interrupted map[string]bool) map[string]int {
	var taskRuns tektonv1.TaskRunList
	Expect(Client.List(ctx, &taskRuns, client.InNamespace(w.Namespace))).To(Succeed())
	outcomes, made, blamed, pods := map[string]int{}, map[string]int{}, map[string]bool{}, w.Pods().Started()
	for _, taskRun := range taskRuns.Items {
		run := taskRun.Labels["tekton.dev/pipelineRun"]
		made[run]++
		attempts := pods.Where(func(l Life) bool { return l.Labels["tekton.dev/taskRun"] == taskRun.Name })
		Expect(len(attempts)).To(BeNumerically("<=", 1+taskRun.Spec.Retries), "%s ran twice", taskRun.Name)
		for _, pod := range attempts.Where(func(l Life) bool { return l.Pool() != "" }) {
			arch := "amd64"
			if len(taskRun.Spec.Params) > 0 {
				arch = taskRun.Spec.Params[0].Value.StringVal
			}
			Expect(pod.Pool()).To(Equal(arch), pod.Name)
		}
		if result := taskRun.Status.GetCondition(apis.ConditionSucceeded); result.IsFalse() && !interrupted[run] {
			// Tekton fails a task whose pod it cannot create, or whose Task it cannot validate, while Kueue or the API server is down.
			history := fmt.Sprint(result.Message, taskRun.Status.RetriesStatus)
			Expect(history).To(And(MatchRegexp(`failed to create task run pod|connection refused|EOF`), Not(ContainSubstring(`tekqueue.dev"`))), taskRun.Name)
			blamed[run] = true
		}
	}
	left := w.Runs()
	for name, count := range cells {
		i := slices.IndexFunc(left, func(run tektonv1.PipelineRun) bool { return run.Name == name })
		if interrupted[name] {
			outcomes["cancelled or deleted"]++
			continue
		}
		Expect(i).To(BeNumerically(">=", 0), "%s was lost", name)
		switch result := left[i].Status.GetCondition(apis.ConditionSucceeded); {
		case result.IsTrue() && made[name] == count:
			outcomes["succeeded"]++
		case result.IsTrue():
			// Nothing of tekqueue's can fail a TaskRun's creation.
			outcomes["a cell was dropped by Tekton"]++
		default:
			if !blamed[name] {
				Expect(result.Message).To(And(MatchRegexp(`webhook|connection refused|EOF`), Not(ContainSubstring(`tekqueue.dev"`))), name)
			}
			outcomes["failed by Tekton during an outage of Kueue or the API server"]++
		}
	}
	Expect(outcomes["succeeded"]).To(BeNumerically(">", len(cells)/2))
	return outcomes
}
