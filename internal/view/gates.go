package view

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	podconstants "sigs.k8s.io/kueue/pkg/controller/jobs/pod/constants"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
)

func hasGate(pod *corev1.Pod, name string) bool {
	return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: name})
}

// IsGated reports whether a pod has our scheduling gate.
func IsGated(pod *corev1.Pod) bool { return hasGate(pod, v1alpha1.SchedulingGate) }

// Kueue gates a pod that names a suspending parent, and leaves the lifting to that parent.
func isLeftToUs(pod *corev1.Pod) bool {
	return pod.Annotations[podconstants.SuspendedByParentAnnotation] == v1alpha1.SuspendingParent
}

// IsQueuedByKueue reports whether a pod waits for an admission of its own.
func IsQueuedByKueue(pod *corev1.Pod) bool {
	return hasGate(pod, podconstants.SchedulingGateName) && !isLeftToUs(pod)
}

// LiftGates removes the gates that are ours to lift.
func LiftGates(pod *corev1.Pod) {
	pod.Spec.SchedulingGates = slices.DeleteFunc(pod.Spec.SchedulingGates, func(g corev1.PodSchedulingGate) bool {
		return g.Name == v1alpha1.SchedulingGate || isLeftToUs(pod) && (g.Name == podconstants.SchedulingGateName || g.Name == kueue.TopologySchedulingGate)
	})
}
