package soak

import (
	"fmt"
	"os"
	"regexp"
	"slices"

	. "github.com/onsi/gomega"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"knative.dev/pkg/apis"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "github.com/tekqueue/tekqueue/test/harness"
)

// judge checks each run against its TaskRuns and pods, and counts how the runs ended.
// Cut holds the runs that were under way when Tekton or the API server was killed.
func judge(w *World, cells map[string]int, interrupted, cut map[string]bool) map[string]int {
	log := string(Must(os.ReadFile(Sandbox.Process("tekton-controller").LogPath())))
	Expect(regexp.MustCompile(`error creating TaskRuns .*(\.tekqueue\.dev\\"|tekqueue-hold).*`).FindString(log)).To(BeEmpty(), "tekqueue failed a TaskRun's creation")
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
			// Tekton takes a matrix that it had begun to create for a whole one.
			refused := regexp.MustCompile(`error creating TaskRuns .* from PipelineRun ` + name + `:`).MatchString(log)
			Expect(made[name] < count && (cut[name] || refused)).To(BeTrue(), "%s has %d of its %d cells, and no fault explains it", name, made[name], count)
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
