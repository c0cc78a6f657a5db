package harness

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

// latest returns the objects of one kind that exist, as far as the history has come.
func latest[T any, P interface {
	*T
	client.Object
}](w *World) []T {
	byName := map[string]*T{}
	for _, change := range w.Changes() {
		if object, ok := change.Object.(P); ok {
			if byName[object.GetName()] = object; change.Deleted {
				delete(byName, object.GetName())
			}
		}
	}
	var objects []T
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		objects = append(objects, *byName[name])
	}
	return objects
}

// Run reads a run from the API server.
func (w *World) Run(name string) *tektonv1.PipelineRun {
	GinkgoHelper()
	var run tektonv1.PipelineRun
	Expect(Client.Get(ctx, w.Key(name), &run)).To(Succeed())
	return &run
}

// Runs lists the namespace's runs.
func (w *World) Runs() []tektonv1.PipelineRun { return latest[tektonv1.PipelineRun](w) }

// Workloads lists the namespace's Workloads.
func (w *World) Workloads() []kueue.Workload { return latest[kueue.Workload](w) }

// Workload waits for a run's Workload.
func (w *World) Workload(run string) *kueue.Workload {
	GinkgoHelper()
	var found *kueue.Workload
	Eventually(func() *kueue.Workload {
		for _, wl := range w.Workloads() {
			if owner := metav1.GetControllerOf(&wl); owner != nil && owner.Name == run {
				found = &wl
			}
		}
		return found
	}).ShouldNot(BeNil(), "run %s has no Workload", run)
	return found
}

// Asked describes a run's PodSets, such as "arm64: cpu=4".
func (w *World) Asked(run string) []string {
	GinkgoHelper()
	var asked []string
	for _, podSet := range w.Workload(run).Spec.PodSets {
		asked = append(asked, fmt.Sprintf("%s: %s", podSet.Name, Amounts(Total(podSet, podSet.Count))))
	}
	return asked
}

// Amounts writes a list as "cpu=1 memory=2Gi".
func Amounts(list corev1.ResourceList) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(list)) {
		quantity := list[name]
		parts = append(parts, fmt.Sprint(name, "=", &quantity))
	}
	return strings.Join(parts, " ")
}

// Usage is what Kueue reports in use, such as "arm64 cpu=4".
func (w *World) Usage() []string {
	var usage []string
	for _, queue := range w.queues {
		var now kueue.ClusterQueue
		Expect(Client.Get(ctx, client.ObjectKeyFromObject(queue), &now)).To(Succeed())
		for _, flavor := range now.Status.FlavorsReservation {
			for _, resource := range flavor.Resources {
				if !resource.Total.IsZero() {
					usage = append(usage, fmt.Sprintf("%s %s=%s", flavor.Name, resource.Name, &resource.Total))
				}
			}
		}
	}
	return usage
}

// Events lists a run's events as "Reason: text", once for each time that they were given.
func (w *World) Events(run string) []string {
	var events corev1.EventList
	Expect(Client.List(ctx, &events, client.InNamespace(w.Namespace), client.MatchingFields{"involvedObject.name": run, "reportingComponent": "tekqueue"})).To(Succeed())
	var lines []string
	for _, event := range events.Items {
		lines = append(lines, event.Reason+": "+event.Message)
	}
	return lines
}

// EventsOf keeps the events with one reason.
func (w *World) EventsOf(run, reason string) []string {
	return slices.DeleteFunc(w.Events(run), func(line string) bool { return !strings.HasPrefix(line, reason+": ") })
}

// AwaitEvent waits for an event that holds all the given phrases.
func (w *World) AwaitEvent(run, reason string, phrases ...string) {
	GinkgoHelper()
	matchers := []OmegaMatcher{HavePrefix(reason + ": ")}
	for _, phrase := range phrases {
		matchers = append(matchers, ContainSubstring(phrase))
	}
	Eventually(w.Events).WithArguments(run).WithPolling(250 * time.Millisecond).Should(ContainElement(And(matchers...)))
}

// Outcome waits for a run to end and its pods to be in the history, and returns Tekton's reason.
func (w *World) Outcome(name string) string {
	GinkgoHelper()
	var result *apis.Condition
	Eventually(func() bool {
		for _, run := range w.Runs() {
			if run.Name == name && run.IsDone() {
				result = run.Status.GetCondition(apis.ConditionSucceeded)
			}
		}
		return result != nil
	}).Should(BeTrue(), "run %s did not end", name)
	GinkgoWriter.Println(name, "ended:", result.Message)
	w.syncPods()
	return result.Reason
}

// syncPods waits until the history of pods has reached the present.
func (w *World) syncPods() {
	GinkgoHelper()
	var pods corev1.PodList
	Expect(Client.List(ctx, &pods, client.InNamespace(w.Namespace))).To(Succeed())
	Eventually(func() bool {
		seen := w.Pods()
		return !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
			return !slices.ContainsFunc(seen, func(l Life) bool { return l.UID == pod.UID && revisionOf(l.Pod) >= revisionOf(&pod) })
		})
	}).Should(BeTrue())
}

// AwaitSuccess waits for runs to succeed.
func (w *World) AwaitSuccess(runs ...string) {
	GinkgoHelper()
	for _, run := range runs {
		Expect(w.Outcome(run)).To(BeElementOf("Succeeded", "Completed"), "run %s", run)
	}
}

// AwaitRunning waits until count pods of a task run, and returns them.
func (w *World) AwaitRunning(run, task string, count int) Lives {
	GinkgoHelper()
	var running Lives
	Eventually(func() int {
		running = w.Pods().Of(run, task).Where(Life.Running)
		return len(running)
	}).Should(Equal(count), "running pods of %s/%s", run, task)
	return running
}

// AwaitCondition waits for a condition of a run's Workload to have a status.
func (w *World) AwaitCondition(run, condition string, status metav1.ConditionStatus) {
	GinkgoHelper()
	Eventually(func() bool {
		return meta.IsStatusConditionPresentAndEqual(w.Workload(run).Status.Conditions, condition, status)
	}).Should(BeTrue(), "%s of run %s's Workload", condition, run)
}

// ExpectStill checks for a while that no more pods of a run, or of some of its tasks, start.
func (w *World) ExpectStill(started int, run string, tasks ...string) {
	GinkgoHelper()
	Consistently(func() int { return len(w.Pods().Of(run, tasks...).Started()) }).Should(Equal(started), "started pods of %s %v", run, tasks)
}
