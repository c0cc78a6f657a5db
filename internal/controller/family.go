package controller

import (
	"context"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/intake"
	"github.com/tekqueue/tekqueue/internal/plan"
	"github.com/tekqueue/tekqueue/internal/slim"
)

// belongsTo is the index that finds a run's objects. It goes by owner
// references where it can, because taskRunSpecs can override any label.
const belongsTo = "belongsTo"

func byRunName(name string) string { return "run/" + name }
func paidBy(runUID string) string  { return "paid/" + runUID }

func indexKeys(object client.Object) []string {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil {
		return nil
	}
	keys := []string{string(owner.UID)}
	switch object := object.(type) {
	case *kueue.Workload:
		if owner.Kind == runGVK.Kind {
			keys = append(keys, byRunName(owner.Name))
		}
	case *corev1.Pod:
		if isAssistant(object) {
			keys = append(keys, byRunName(object.Labels[pipeline.PipelineRunLabelKey]))
		} else if uid := object.Labels[v1alpha1.RunUIDLabel]; uid != "" {
			keys = append(keys, paidBy(uid))
		}
	}
	return keys
}

func isAssistant(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "StatefulSet"
}

// find lists from the cache without copying. The results must not be changed.
func (r *reconciler) find(ctx context.Context, list client.ObjectList, namespace, key string) error {
	return r.client.List(ctx, list, client.InNamespace(namespace), client.MatchingFields{belongsTo: key}, client.UnsafeDisableDeepCopy)
}

// cached is nil for an object that the cache lacks. The result must not be changed.
func cached[T any, P interface {
	*T
	client.Object
}](ctx context.Context, cache client.Reader, key client.ObjectKey) *T {
	object := new(T)
	if cache.Get(ctx, key, P(object), client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	return object
}

// rootOf climbs from a child run to the run that has the Workload.
func (r *reconciler) rootOf(ctx context.Context, run *slim.PipelineRun) *slim.PipelineRun {
	for depth := 0; run != nil && depth <= plan.MaxNesting; depth++ {
		owner := intake.Parent(run.OwnerReferences)
		if owner == nil {
			break
		}
		parent := cached[slim.PipelineRun](ctx, r.client, client.ObjectKey{Namespace: run.Namespace, Name: owner.Name})
		if parent == nil || parent.UID != owner.UID {
			break
		}
		run = parent
	}
	return run
}

func (r *reconciler) runOfPod(ctx context.Context, pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && !isAssistant(pod) {
		if taskRun := cached[slim.TaskRun](ctx, r.client, client.ObjectKey{Namespace: pod.Namespace, Name: owner.Name}); taskRun != nil {
			if run := intake.Parent(taskRun.OwnerReferences); run != nil {
				return run.Name
			}
		}
		// The pod has outlived its TaskRun, and perhaps its run, but not the Workload.
		var workloads kueue.WorkloadList
		if r.find(ctx, &workloads, pod.Namespace, pod.Labels[v1alpha1.RunUIDLabel]) == nil && len(workloads.Items) > 0 {
			return metav1.GetControllerOfNoCopy(&workloads.Items[0]).Name
		}
	}
	return pod.Labels[pipeline.PipelineRunLabelKey]
}

// rootsOf names the run whose reservation an object belongs to.
func (r *reconciler) rootsOf(ctx context.Context, object client.Object) []ctrl.Request {
	name := ""
	owner := metav1.GetControllerOfNoCopy(object)
	switch object := object.(type) {
	case *slim.PipelineRun:
		name = object.Name
	case *corev1.Pod:
		name = r.runOfPod(ctx, object)
	default:
		if owner != nil && owner.Kind == runGVK.Kind {
			name = owner.Name
		}
	}
	if name == "" {
		return nil
	}
	requests := []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}}
	// A child that has just been deleted is known only from the event.
	run, isRun := object.(*slim.PipelineRun)
	if !isRun {
		run = cached[slim.PipelineRun](ctx, r.client, requests[0].NamespacedName)
	}
	if root := r.rootOf(ctx, run); root != run {
		requests[0].Name = root.Name
	}
	return requests
}

// waitingRuns lists the runs whose plans a change to a queue can affect.
func (r *reconciler) waitingRuns(ctx context.Context, queue client.Object) []ctrl.Request {
	var runs slim.PipelineRunList
	if err := r.client.List(ctx, &runs, client.InNamespace(queue.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Listing runs")
	}
	var requests []ctrl.Request
	for i := range runs.Items {
		if run := &runs.Items[i]; !run.Status.Done() && (isPending(run) || isPaused(run)) {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(run)})
		}
	}
	return requests
}
