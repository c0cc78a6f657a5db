package controller

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	kueueconstants "sigs.k8s.io/kueue/pkg/constants"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/gate"
	"github.com/tekqueue/tekqueue/internal/placement"
	"github.com/tekqueue/tekqueue/internal/plan"
	"github.com/tekqueue/tekqueue/internal/slim"
)

const podSetLabel = kueueconstants.PodSetLabel

// An observation is a run's family as the cache and the ledger have it.
type observation struct {
	state gate.State
	// These are by name, and shared with the cache.
	pods     map[string]*corev1.Pod
	taskRuns map[string]*slim.TaskRun
	// children holds the child runs by the path of their task.
	children map[string]*slim.PipelineRun
}

type observer struct {
	*reconciler
	observation
	ledger    *ledger
	namespace string
}

// observe gathers the pods that a run pays for. Run is nil once it has been deleted.
func (r *reconciler) observe(ctx context.Context, namespace string, run *slim.PipelineRun, ledger *ledger) (observation, error) {
	o := &observer{reconciler: r, ledger: ledger, namespace: namespace, observation: observation{
		state: gate.State{Now: time.Now(), Over: map[string]bool{}, Listed: map[string]int{}},
		pods:  map[string]*corev1.Pod{}, taskRuns: map[string]*slim.TaskRun{}, children: map[string]*slim.PipelineRun{},
	}}
	if run != nil {
		if err := o.addRun(ctx, run, ""); err != nil {
			return observation{}, err
		}
	}
	return o.observation, o.addStrays(ctx)
}

func (o *observer) addRun(ctx context.Context, run *slim.PipelineRun, path string) error {
	if run.Status.Done() || run.DeletionTimestamp != nil {
		o.state.Over[path] = true
	}
	pathOf := func(task string) string { return strings.TrimPrefix(path+"/"+task, "/") }
	// The run's status is the authority on a TaskRun's task, but lags behind its label.
	tasks := make(map[string]string, len(run.Status.ChildReferences))
	for _, child := range run.Status.ChildReferences {
		tasks[child.Name] = child.PipelineTaskName
		o.state.Listed[pathOf(child.PipelineTaskName)]++
	}
	for _, skipped := range run.Status.SkippedTasks {
		o.state.Over[pathOf(skipped.Name)] = true
	}

	var taskRuns slim.TaskRunList
	var children slim.PipelineRunList
	var assistants corev1.PodList
	err := cmp.Or(o.find(ctx, &taskRuns, o.namespace, string(run.UID)), o.find(ctx, &children, o.namespace, string(run.UID)),
		o.find(ctx, &assistants, o.namespace, byRunName(run.Name)))
	for i := range taskRuns.Items {
		taskRun := &taskRuns.Items[i]
		err = cmp.Or(err, o.addCell(ctx, taskRun, pathOf(cmp.Or(tasks[taskRun.Name], taskRun.Labels[pipeline.PipelineTaskLabelKey]))))
	}
	for i := range assistants.Items {
		assistant := o.addPod(&assistants.Items[i])
		assistant.Assistant = assistants.Items[i].Labels[assistantLabel]
		o.state.Assistants = append(o.state.Assistants, assistant)
	}
	for i := range children.Items {
		child := &children.Items[i]
		childPath := pathOf(cmp.Or(tasks[child.Name], child.Labels[pipeline.PipelineTaskLabelKey], child.Name))
		if strings.Count(childPath, "/") <= plan.MaxNesting {
			o.children[childPath] = child
			err = cmp.Or(err, o.addRun(ctx, child, childPath))
		}
	}
	return err
}

func (o *observer) addCell(ctx context.Context, taskRun *slim.TaskRun, task string) error {
	var pods corev1.PodList
	if err := o.find(ctx, &pods, o.namespace, string(taskRun.UID)); err != nil {
		return err
	}
	// Within one second, a retry's longer name tells it from the attempt before.
	slices.SortFunc(pods.Items, func(a, b corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), len(a.Name)-len(b.Name), cmp.Compare(a.Name, b.Name))
	})
	cell := gate.Cell{
		Name: taskRun.Name, Task: task, Params: taskRun.Spec.Params, Done: taskRun.Status.Done(),
		Held: taskRun.Spec.Status == tektonv1.TaskRunSpecStatusPending && !o.ledger.released[taskRun.UID],
	}
	if end := taskRun.Status.CompletionTime; end != nil {
		cell.DoneAt = end.Time
	}
	// A cancelled TaskRun makes no more pods, though Tekton has yet to say that it is done.
	cell.Done = cell.Done || taskRun.Spec.Status == tektonv1.TaskRunSpecStatusCancelled
	for i := range pods.Items {
		cell.Pods = append(cell.Pods, o.addPod(&pods.Items[i]))
	}
	o.taskRuns[taskRun.Name], o.state.Cells = taskRun, append(o.state.Cells, cell)
	return nil
}

// addStrays adds the started pods whose TaskRun is gone.
func (o *observer) addStrays(ctx context.Context) error {
	var paid corev1.PodList
	if err := o.find(ctx, &paid, o.namespace, paidBy(string(o.ledger.run))); err != nil {
		return err
	}
	for uid, placed := range o.ledger.started {
		seen := cached[corev1.Pod](ctx, o.client, types.NamespacedName{Namespace: o.namespace, Name: placed.Name})
		switch {
		case seen == nil || seen.UID != uid:
			delete(o.ledger.started, uid)
		case !isAssistant(seen):
			paid.Items = append(paid.Items, *seen)
		}
	}
	for i := range paid.Items {
		if pod := &paid.Items[i]; o.pods[pod.Name] == nil {
			o.state.Cells = append(o.state.Cells, gate.Cell{Name: pod.Name, Done: true, Pods: []gate.Pod{o.addPod(pod)}})
		}
	}
	return nil
}

func (o *observer) addPod(pod *corev1.Pod) gate.Pod {
	deletedAt := pod.DeletionTimestamp
	if placed := o.ledger.started[pod.UID]; placed != nil && isGated(pod) {
		pod = placed
	} else {
		delete(o.ledger.started, pod.UID)
	}
	o.pods[pod.Name] = pod
	described := gate.Pod{
		Name: pod.Name, Phase: gate.Started, Requests: plan.AmountsOf(pod.Spec.Overhead),
		PodSet: pod.Labels[podSetLabel], Node: pod.Spec.NodeName,
		Selector: pod.Spec.NodeSelector, Terms: placement.RequiredTerms(pod.Spec.Affinity),
		Assistant: pod.Annotations[assistantAnnotation],
		Ending:    ptr.Deref(pod.Spec.ActiveDeadlineSeconds, 0) == endNow,
	}
	switch {
	case hasEnded(pod):
		described.Phase = gate.Ended
	case isGated(pod):
		described.Phase = gate.Gated
	}
	if deletedAt != nil {
		described.DeletedAt = deletedAt.Time
	}
	for _, volume := range pod.Spec.Volumes {
		described.Claims = append(described.Claims, volume.PersistentVolumeClaim.ClaimName)
	}
	return described
}

func hasGate(pod *corev1.Pod, name string) bool {
	return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: name})
}

func isGated(pod *corev1.Pod) bool { return hasGate(pod, v1alpha1.SchedulingGate) }

func isPending(run *slim.PipelineRun) bool {
	return run.Spec.Status == tektonv1.PipelineRunSpecStatusPending
}

func isPaused(run *slim.PipelineRun) bool { return run.Annotations[v1alpha1.PausedAnnotation] != "" }

func isStopping(run *slim.PipelineRun) bool {
	return run.Spec.Status == tektonv1.PipelineRunSpecStatusStoppedRunFinally || run.Spec.Status == tektonv1.PipelineRunSpecStatusCancelledRunFinally
}

// isEnding reports a run that will start no more pods.
func isEnding(run *slim.PipelineRun) bool {
	return run.Status.Done() || run.Spec.Status == tektonv1.PipelineRunSpecStatusCancelled
}
