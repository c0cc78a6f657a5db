package view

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

	"github.com/tekqueue/tekqueue/internal/gate"
	"github.com/tekqueue/tekqueue/internal/placement"
	"github.com/tekqueue/tekqueue/internal/plan"
	"github.com/tekqueue/tekqueue/internal/slim"
)

const podSetLabel = kueueconstants.PodSetLabel

// EndNow as a pod's activeDeadlineSeconds has its kubelet stop it, and keeps its logs.
const EndNow = 1

// A Family is what runs under one run.
type Family struct {
	State gate.State
	// Pods and TaskRuns are by name, and Children by the path of their task.
	Pods     map[string]*corev1.Pod
	TaskRuns map[string]*slim.TaskRun
	Children map[string]*slim.PipelineRun
}

// Unseen holds the writes that a cache may not show yet. Observing drops those that it does.
type Unseen struct {
	// Started holds pods as they were placed, and Released the TaskRuns that were let go.
	Started  map[types.UID]*corev1.Pod
	Released map[types.UID]bool
}

type observer struct {
	Reader
	Family
	Unseen
	namespace string
}

// Family gathers the pods that a run pays for. Run is nil once it has been deleted.
func (r Reader) Family(ctx context.Context, namespace string, uid types.UID, run *slim.PipelineRun, unseen Unseen) (Family, error) {
	o := &observer{Reader: r, Unseen: unseen, namespace: namespace, Family: Family{
		State: gate.State{Now: time.Now(), Over: map[string]bool{}, Listed: map[string]int{}},
		Pods:  map[string]*corev1.Pod{}, TaskRuns: map[string]*slim.TaskRun{}, Children: map[string]*slim.PipelineRun{},
	}}
	if run != nil {
		if err := o.addRun(ctx, run, ""); err != nil {
			return Family{}, err
		}
	}
	err := o.addStrays(ctx, uid)
	return o.Family, err
}

func (o *observer) addRun(ctx context.Context, run *slim.PipelineRun, path string) error {
	if run.Status.Done() || run.DeletionTimestamp != nil {
		o.State.Over[path] = true
	}
	pathOf := func(task string) string { return strings.TrimPrefix(path+"/"+task, "/") }
	// The run's status is the authority on a TaskRun's task, but lags behind its label.
	tasks := make(map[string]string, len(run.Status.ChildReferences))
	for _, child := range run.Status.ChildReferences {
		tasks[child.Name] = child.PipelineTaskName
		o.State.Listed[pathOf(child.PipelineTaskName)]++
	}
	for _, skipped := range run.Status.SkippedTasks {
		o.State.Over[pathOf(skipped.Name)] = true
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
		o.State.Assistants = append(o.State.Assistants, assistant)
	}
	for i := range children.Items {
		child := &children.Items[i]
		childPath := pathOf(cmp.Or(tasks[child.Name], child.Labels[pipeline.PipelineTaskLabelKey], child.Name))
		if strings.Count(childPath, "/") <= plan.MaxNesting && !o.paysForItself(ctx, child) {
			o.Children[childPath] = child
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
		Held: taskRun.Spec.Status == tektonv1.TaskRunSpecStatusPending && !o.Released[taskRun.UID],
	}
	if end := taskRun.Status.CompletionTime; end != nil {
		cell.DoneAt = end.Time
	}
	// A cancelled TaskRun makes no more pods, though Tekton has yet to say that it is done.
	cell.Done = cell.Done || taskRun.Spec.Status == tektonv1.TaskRunSpecStatusCancelled
	for i := range pods.Items {
		cell.Pods = append(cell.Pods, o.addPod(&pods.Items[i]))
	}
	o.TaskRuns[taskRun.Name], o.State.Cells = taskRun, append(o.State.Cells, cell)
	return nil
}

// addStrays adds the started pods whose TaskRun is gone.
func (o *observer) addStrays(ctx context.Context, run types.UID) error {
	var paid corev1.PodList
	if err := o.find(ctx, &paid, o.namespace, paidBy(string(run))); err != nil {
		return err
	}
	for uid, placed := range o.Started {
		seen := Cached[corev1.Pod](ctx, o.Reader, types.NamespacedName{Namespace: o.namespace, Name: placed.Name})
		switch {
		case seen == nil || seen.UID != uid:
			delete(o.Started, uid)
		case !isAssistant(seen):
			paid.Items = append(paid.Items, *seen)
		}
	}
	for i := range paid.Items {
		if pod := &paid.Items[i]; o.Pods[pod.Name] == nil {
			o.State.Cells = append(o.State.Cells, gate.Cell{Name: pod.Name, Done: true, Pods: []gate.Pod{o.addPod(pod)}})
		}
	}
	return nil
}

func (o *observer) addPod(pod *corev1.Pod) gate.Pod {
	deletedAt := pod.DeletionTimestamp
	if placed := o.Started[pod.UID]; placed != nil && IsGated(pod) {
		pod = placed
	} else {
		delete(o.Started, pod.UID)
	}
	o.Pods[pod.Name] = pod
	described := gate.Pod{
		Name: pod.Name, Phase: gate.Started, Requests: plan.AmountsOf(pod.Spec.Overhead),
		PodSet: pod.Labels[podSetLabel], Node: pod.Spec.NodeName,
		Selector: pod.Spec.NodeSelector, Terms: placement.RequiredTerms(pod.Spec.Affinity),
		Assistant: pod.Annotations[AssistantAnnotation],
		Ending:    ptr.Deref(pod.Spec.ActiveDeadlineSeconds, 0) == EndNow,
	}
	switch {
	case HasEnded(pod):
		described.Phase = gate.Ended
	case IsGated(pod):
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
