package builder

import (
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/internal/placement"
)

// These stand in for what Kueue and Tekton write, on a cluster that has only their CRDs.

// Admit gives each PodSet the flavor at its place in the list, and sets further conditions.
func Admit(wl *kueue.Workload, flavors []string, conditions ...string) {
	wl.Status.Admission = &kueue.Admission{ClusterQueue: "by-hand"}
	for i, podSet := range wl.Spec.PodSets {
		assignment := kueue.PodSetAssignment{Name: podSet.Name, Count: &podSet.Count, Flavors: map[corev1.ResourceName]kueue.ResourceFlavorReference{}}
		assignment.ResourceUsage = podSet.Template.Spec.Containers[0].Resources.Requests
		for name := range assignment.ResourceUsage {
			assignment.Flavors[name] = kueue.ResourceFlavorReference(flavors[min(i, len(flavors)-1)])
		}
		wl.Status.Admission.PodSetAssignments = append(wl.Status.Admission.PodSetAssignments, assignment)
	}
	for _, condition := range append(conditions, kueue.WorkloadQuotaReserved, kueue.WorkloadAdmitted) {
		meta.SetStatusCondition(&wl.Status.Conditions, metav1.Condition{Type: condition, Status: metav1.ConditionTrue, Reason: kueue.WorkloadEvictedByPreemption})
	}
}

// TaskRunOf is the TaskRun for one of a created run's inline tasks.
func TaskRunOf(run *tektonv1.PipelineRun, task int) *tektonv1.TaskRun {
	inline := run.Spec.PipelineSpec.Tasks[task]
	return &tektonv1.TaskRun{Spec: tektonv1.TaskRunSpec{TaskSpec: &inline.TaskSpec.TaskSpec}, ObjectMeta: metav1.ObjectMeta{
		Namespace: run.Namespace, Name: run.Name + "-" + inline.Name,
		Labels:          placement.MergeLabels(run.Labels, map[string]string{"tekton.dev/pipelineRun": run.Name, "tekton.dev/pipelineTask": inline.Name}),
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(run, run.GetGroupVersionKind())},
	}}
}

// PodOf is the pod for a created TaskRun.
func PodOf(taskRun *tektonv1.TaskRun) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: taskRun.Namespace, Name: taskRun.Name + "-pod",
		Labels:          placement.MergeLabels(taskRun.Labels, map[string]string{"tekton.dev/taskRun": taskRun.Name}),
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(taskRun, taskRun.GetGroupVersionKind())},
	}}
	for _, step := range taskRun.Spec.TaskSpec.Steps {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "step-" + step.Name, Image: step.Image, Args: []string{step.Script}, Resources: step.ComputeResources})
	}
	return pod
}
