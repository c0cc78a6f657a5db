// Package slim declares Tekton's kinds with only the fields that the controller
// reads while a run is queued or running. A cache of these never decodes or
// keeps a pipeline's spec, which is most of a run's size. Write them by patch
// alone: an update would drop every other field.
//
// +kubebuilder:object:generate=true
package slim

import (
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	resolutionv1beta1 "github.com/tektoncd/pipeline/pkg/apis/resolution/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// AddToScheme registers these types under Tekton's names. A scheme cannot hold Tekton's own as well.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(tektonv1.SchemeGroupVersion, &PipelineRun{}, &PipelineRunList{}, &TaskRun{}, &TaskRunList{})
	scheme.AddKnownTypes(resolutionv1beta1.SchemeGroupVersion, &ResolutionRequest{}, &ResolutionRequestList{})
	metav1.AddToGroupVersion(scheme, tektonv1.SchemeGroupVersion)
	metav1.AddToGroupVersion(scheme, resolutionv1beta1.SchemeGroupVersion)
	return nil
}

// Outcome is the part of a status that all of Tekton's kinds share.
type Outcome struct {
	Conditions     []Condition  `json:"conditions,omitempty"`
	StartTime      *metav1.Time `json:"startTime,omitempty"`
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`
}

// Condition leaves out the message, which changes with every task.
type Condition struct {
	Type   string                 `json:"type"`
	Status corev1.ConditionStatus `json:"status"`
	Reason string                 `json:"reason,omitempty"`
}

// Result is the Succeeded condition, with the status Unknown if there is none.
func (o *Outcome) Result() Condition {
	for _, condition := range o.Conditions {
		if condition.Type == "Succeeded" {
			return condition
		}
	}
	return Condition{Status: corev1.ConditionUnknown}
}

// Done reports whether the object has succeeded or failed.
func (o *Outcome) Done() bool { return o.Result().Status != corev1.ConditionUnknown }

// PipelineRun is part of Tekton's.
// +kubebuilder:object:root=true
type PipelineRun struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              PipelineRunSpec   `json:"spec"`
	Status            PipelineRunStatus `json:"status"`
}

// PipelineRunSpec is part of Tekton's.
type PipelineRunSpec struct {
	Status          tektonv1.PipelineRunSpecStatus `json:"status,omitempty"`
	ManagedBy       string                         `json:"managedBy,omitempty"`
	Timeouts        *tektonv1.TimeoutFields        `json:"timeouts,omitempty"`
	TaskRunTemplate TaskRunTemplate                `json:"taskRunTemplate"`
}

// TaskRunTemplate is part of Tekton's.
type TaskRunTemplate struct {
	PodTemplate *pod.Template `json:"podTemplate,omitempty"`
}

// PipelineRunStatus is part of Tekton's.
type PipelineRunStatus struct {
	Outcome         `json:",inline"`
	ChildReferences []ChildReference `json:"childReferences,omitempty"`
	SkippedTasks    []SkippedTask    `json:"skippedTasks,omitempty"`
}

// ChildReference is part of Tekton's.
type ChildReference struct {
	Name             string `json:"name"`
	PipelineTaskName string `json:"pipelineTaskName"`
}

// SkippedTask is part of Tekton's.
type SkippedTask struct {
	Name string `json:"name"`
}

// TaskRun is part of Tekton's.
// +kubebuilder:object:root=true
type TaskRun struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              TaskRunSpec `json:"spec"`
	Status            Outcome     `json:"status"`
}

// TaskRunSpec is part of Tekton's.
type TaskRunSpec struct {
	Status tektonv1.TaskRunSpecStatus `json:"status,omitempty"`
	Params tektonv1.Params            `json:"params,omitempty"`
}

// ResolutionRequest is part of Tekton's.
// +kubebuilder:object:root=true
type ResolutionRequest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Status            Outcome `json:"status"`
}

// PipelineRunList is a list of them.
// +kubebuilder:object:root=true
type PipelineRunList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []PipelineRun `json:"items"`
}

// TaskRunList is a list of them.
// +kubebuilder:object:root=true
type TaskRunList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []TaskRun `json:"items"`
}

// ResolutionRequestList is a list of them.
// +kubebuilder:object:root=true
type ResolutionRequestList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []ResolutionRequest `json:"items"`
}
