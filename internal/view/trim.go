package view

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/event"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	podconstants "sigs.k8s.io/kueue/pkg/controller/jobs/pod/constants"
	"sigs.k8s.io/kueue/pkg/workloadslicing"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/placement"
	"github.com/tekqueue/tekqueue/internal/slim"
)

// Tekton's names for an affinity assistant, on the pods that follow it and on its own.
const (
	AssistantAnnotation = "pipeline.tekton.dev/affinity-assistant"
	assistantLabel      = "app.kubernetes.io/instance"
)

// trim drops what is never read. An informer may call it twice on one object.
func trim(item any) (any, error) {
	object, isObject := item.(metav1.Object)
	if !isObject {
		return item, nil
	}
	object.SetManagedFields(nil)
	switch object := item.(type) {
	case *slim.PipelineRun:
		object.Labels, object.Annotations = keep(object.Labels, readOnRun), keep(object.Annotations, readOnRun)
	case *slim.TaskRun:
		object.Labels, object.Annotations = keep(object.Labels, among(pipeline.PipelineTaskLabelKey)), keep(object.Annotations, among(AssistantAnnotation))
	case *corev1.Pod:
		trimPod(object)
	case *kueue.Workload:
		if owner := metav1.GetControllerOfNoCopy(object); owner != nil && owner.Kind != RunGVK.Kind {
			object.Spec, object.Status, object.Labels, object.Annotations = kueue.WorkloadSpec{}, kueue.WorkloadStatus{}, nil, nil
		}
		return item, pack(object)
	case *metav1.PartialObjectMetadata:
		object.Labels, object.Annotations = keep(object.Labels, among(corev1.LabelArchStable)), nil
	}
	return item, nil
}

// readOnRun leaves out the one Kueue annotation that would make the framework treat a run as an elastic job.
func readOnRun(key string) bool {
	return key == pipeline.PipelineTaskLabelKey || strings.HasPrefix(key, "tekqueue.dev/") ||
		(strings.Contains(key, "kueue.x-k8s.io/") && key != workloadslicing.EnabledAnnotationKey)
}

func trimPod(pod *corev1.Pod) {
	pod.Labels = keep(pod.Labels, among(pipeline.PipelineRunLabelKey, v1alpha1.RunUIDLabel, podSetLabel, assistantLabel))
	pod.Annotations = keep(pod.Annotations, among(AssistantAnnotation, podconstants.SuspendedByParentAnnotation))
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	spec := corev1.PodSpec{
		// The whole pod's requests are kept here, in place of its containers.
		Overhead:        requests,
		NodeName:        pod.Spec.NodeName,
		NodeSelector:    pod.Spec.NodeSelector,
		SchedulingGates: pod.Spec.SchedulingGates,
		Affinity:        placement.WithRequiredTerms(nil, placement.RequiredTerms(pod.Spec.Affinity)),
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			spec.Volumes = append(spec.Volumes, volume)
		}
	}
	status := corev1.PodStatus{}
	if HasEnded(pod) {
		status.Phase = pod.Status.Phase
	} else {
		spec.Tolerations, spec.ActiveDeadlineSeconds = pod.Spec.Tolerations, pod.Spec.ActiveDeadlineSeconds
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			status.Conditions = []corev1.PodCondition{{Type: c.Type, Reason: c.Reason, Message: c.Message}}
		}
	}
	pod.Spec, pod.Status = spec, status
}

// HasEnded reports whether a pod has stopped for good.
func HasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func among(keys ...string) func(string) bool {
	return func(key string) bool { return slices.Contains(keys, key) }
}

// keep makes a new map, since one that entries are deleted from stays as large.
func keep(entries map[string]string, wanted func(string) bool) map[string]string {
	var kept map[string]string
	for key, value := range entries {
		if wanted(key) {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[key] = value
		}
	}
	return kept
}

// ChangedWhatIsRead drops the updates that touch only what was trimmed, or that say a run is still going.
func ChangedWhatIsRead(e event.UpdateEvent) bool {
	old, now := e.ObjectOld, e.ObjectNew
	if old.GetUID() != now.GetUID() || !old.GetDeletionTimestamp().Equal(now.GetDeletionTimestamp()) ||
		!maps.Equal(old.GetLabels(), now.GetLabels()) || !maps.Equal(old.GetAnnotations(), now.GetAnnotations()) {
		return true
	}
	switch now := now.(type) {
	case *slim.PipelineRun:
		old := old.(*slim.PipelineRun)
		return old.Generation != now.Generation || old.Status.Done() != now.Status.Done() ||
			(now.Spec.ManagedBy != "" && !old.Status.StartTime.Equal(now.Status.StartTime)) ||
			!slices.Equal(old.Status.ChildReferences, now.Status.ChildReferences) || !slices.Equal(old.Status.SkippedTasks, now.Status.SkippedTasks)
	case *slim.TaskRun:
		old := old.(*slim.TaskRun)
		return old.Spec.Status != now.Spec.Status || old.Status.Done() != now.Status.Done()
	case *slim.ResolutionRequest:
		return now.Status.Done()
	case *kueue.Workload:
		old := old.(*kueue.Workload)
		return old.Generation != now.Generation || !slices.Equal(old.Finalizers, now.Finalizers) ||
			!reflect.DeepEqual(old.OwnerReferences, now.OwnerReferences) || !reflect.DeepEqual(&old.Status, &now.Status)
	case *corev1.Pod:
		old := old.(*corev1.Pod)
		return !equality.Semantic.DeepEqual(&old.Spec, &now.Spec) || !equality.Semantic.DeepEqual(&old.Status, &now.Status)
	}
	return true
}
