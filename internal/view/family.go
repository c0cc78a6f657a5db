package view

import (
	"context"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/intake"
	"github.com/tekqueue/tekqueue/internal/plan"
	"github.com/tekqueue/tekqueue/internal/slim"
)

// RunGVK is a PipelineRun's kind.
var RunGVK = tektonv1.SchemeGroupVersion.WithKind("PipelineRun")

// A Reader reads from an indexed cache or a Snapshot, without copying. What it returns must not be changed.
type Reader struct{ client.Reader }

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
		if owner.Kind == RunGVK.Kind {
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

// Owned lists what an object controls. Workloads may come without their PodSets.
func (r Reader) Owned(ctx context.Context, list client.ObjectList, namespace string, owner types.UID) error {
	return r.find(ctx, list, namespace, string(owner))
}

// Workloads returns a run's Workload, and those of deleted runs of the same name. Run may be nil.
func (r Reader) Workloads(ctx context.Context, key client.ObjectKey, run *slim.PipelineRun) (own *kueue.Workload, orphans []*kueue.Workload, err error) {
	own, orphans, err = r.packedWorkloads(ctx, key, run)
	for i := 0; i < len(orphans) && err == nil; i++ {
		orphans[i], err = unpacked(orphans[i])
	}
	if err == nil {
		own, err = unpacked(own)
	}
	return own, orphans, err
}

func (r Reader) packedWorkloads(ctx context.Context, key client.ObjectKey, run *slim.PipelineRun) (own *kueue.Workload, orphans []*kueue.Workload, err error) {
	var workloads kueue.WorkloadList
	err = r.find(ctx, &workloads, key.Namespace, byRunName(key.Name))
	for i := range workloads.Items {
		if wl := &workloads.Items[i]; run != nil && run.DeletionTimestamp == nil && metav1.IsControlledBy(wl, run) {
			own = wl
		} else {
			orphans = append(orphans, wl)
		}
	}
	if own == nil && run != nil && prebuiltName(run) != "" {
		if wl := Cached[kueue.Workload](ctx, r, client.ObjectKey{Namespace: key.Namespace, Name: prebuiltName(run)}); wl != nil && len(wl.OwnerReferences) == 0 {
			own = wl
		}
	}
	return own, orphans, err
}

func prebuiltName(run *slim.PipelineRun) string {
	return intake.PrebuiltWorkload(run.Labels, run.Annotations)
}

// paysForItself reports a child run that was queued on its own, as tekton-kueue queues them all.
func (r Reader) paysForItself(ctx context.Context, child *slim.PipelineRun) bool {
	var workloads kueue.WorkloadList
	return child.Spec.Status == tektonv1.PipelineRunSpecStatusPending || (r.Owned(ctx, &workloads, child.Namespace, child.UID) == nil && len(workloads.Items) > 0)
}

func (r Reader) find(ctx context.Context, list client.ObjectList, namespace, key string) error {
	return r.List(ctx, list, client.InNamespace(namespace), client.MatchingFields{belongsTo: key}, client.UnsafeDisableDeepCopy)
}

// Cached is nil for an object that the cache lacks. The result must not be changed.
func Cached[T any, P interface {
	*T
	client.Object
}](ctx context.Context, cache client.Reader, key client.ObjectKey) *T {
	object := new(T)
	if cache.Get(ctx, key, P(object), client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	return object
}

// RootOf climbs from a child run to the run that has the Workload.
func (r Reader) RootOf(ctx context.Context, run *slim.PipelineRun) *slim.PipelineRun {
	for depth := 0; run != nil && depth <= plan.MaxNesting; depth++ {
		owner := intake.Parent(run.OwnerReferences)
		if owner == nil || r.paysForItself(ctx, run) {
			break
		}
		parent := Cached[slim.PipelineRun](ctx, r, client.ObjectKey{Namespace: run.Namespace, Name: owner.Name})
		if parent == nil || parent.UID != owner.UID {
			break
		}
		run = parent
	}
	return run
}

func (r Reader) runOfPod(ctx context.Context, pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && !isAssistant(pod) {
		if taskRun := Cached[slim.TaskRun](ctx, r, client.ObjectKey{Namespace: pod.Namespace, Name: owner.Name}); taskRun != nil {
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

// RootsOf names the run whose reservation an object belongs to.
func (r Reader) RootsOf(ctx context.Context, object client.Object) []ctrl.Request {
	name := ""
	owner := metav1.GetControllerOfNoCopy(object)
	switch object := object.(type) {
	case *slim.PipelineRun:
		name = object.Name
	case *corev1.Pod:
		name = r.runOfPod(ctx, object)
	default:
		if owner != nil && owner.Kind == RunGVK.Kind {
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
		run = Cached[slim.PipelineRun](ctx, r, requests[0].NamespacedName)
	}
	if root := r.RootOf(ctx, run); root != run {
		requests[0].Name = root.Name
	}
	return requests
}
