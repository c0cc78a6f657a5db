// Package soak puts many runs through random faults. SOAK_RUNS and SOAK_SEED choose how many, and which.
package soak

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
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
	cut := map[string]bool{}
	cutting := func(fault func()) func() {
		return func() {
			before := unfinished()
			fault()
			for _, name := range append(before, unfinished()...) {
				cut[name] = true
			}
		}
	}
	faults := []func(){
		func() { bounce(replicas[0].Process) }, func() { bounce(replicas[1].Process) },
		cutting(func() { bounce(Sandbox.Process("tekton-controller")) }), func() { bounce(Sandbox.Process("kueue")) },
		cutting(func() { Expect(Sandbox.RestartAPIServer()).To(Succeed()) }),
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
	AddReportEntry("outcomes", judge(w, cells, interrupted, cut))
	var lease coordinationv1.Lease
	Expect(Client.Get(ctx, client.ObjectKey{Namespace: sandbox.TekqueueNamespace, Name: "tekqueue"}, &lease)).To(Succeed())
	AddReportEntry("leader changes", *lease.Spec.LeaseTransitions)
	Expect(*lease.Spec.LeaseTransitions).To(BeNumerically(">", 0))
})
