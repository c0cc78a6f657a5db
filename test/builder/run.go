// Package builder makes the runs and queues that tests use.
package builder

import (
	"cmp"
	"strings"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"
)

// LocalQueue is the queue that runs name unless told otherwise.
const LocalQueue = "builds"

// Resources reads a list such as "cpu=1 memory=2Gi".
func Resources(text string) corev1.ResourceList {
	var list corev1.ResourceList
	for field := range strings.FieldsSeq(text) {
		name, amount, _ := strings.Cut(field, "=")
		if list == nil {
			list = corev1.ResourceList{}
		}
		list[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	return list
}

// Pairs reads a list such as "a=1 b=2".
func Pairs(text string) map[string]string {
	labels := map[string]string{}
	for field := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(field, "=")
		labels[key] = value
	}
	return labels
}

// Selecting is a pod template with just a node selector.
func Selecting(labels string) *pod.Template { return &pod.Template{NodeSelector: Pairs(labels)} }

// RunBuilder builds a PipelineRun with an inline pipeline.
type RunBuilder struct{ *tektonv1.PipelineRun }

// Run starts a run in LocalQueue.
func Run(name string, tasks ...*TaskBuilder) *RunBuilder {
	return &RunBuilder{&tektonv1.PipelineRun{
		TypeMeta:   metav1.TypeMeta{APIVersion: "tekton.dev/v1", Kind: "PipelineRun"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{kueueconstants.QueueLabel: LocalQueue}},
		Spec:       tektonv1.PipelineRunSpec{PipelineSpec: &tektonv1.PipelineSpec{Tasks: pipelineTasks(tasks)}},
	}}
}

func pipelineTasks(tasks []*TaskBuilder) []tektonv1.PipelineTask {
	var built []tektonv1.PipelineTask
	for _, task := range tasks {
		built = append(built, task.PipelineTask)
	}
	return built
}

// Finally sets the finally tasks.
func (r *RunBuilder) Finally(tasks ...*TaskBuilder) *RunBuilder {
	r.Spec.PipelineSpec.Finally = pipelineTasks(tasks)
	return r
}

// Label sets a label.
func (r *RunBuilder) Label(key, value string) *RunBuilder {
	metav1.SetMetaDataLabel(&r.ObjectMeta, key, value)
	return r
}

// Queue names another LocalQueue, or none.
func (r *RunBuilder) Queue(name string) *RunBuilder {
	if r.Label(kueueconstants.QueueLabel, name); name == "" {
		delete(r.Labels, kueueconstants.QueueLabel)
	}
	return r
}

// Priority names a WorkloadPriorityClass.
func (r *RunBuilder) Priority(class string) *RunBuilder {
	return r.Label(kueueconstants.WorkloadPriorityClassLabel, class)
}

// Annotate sets an annotation.
func (r *RunBuilder) Annotate(key, value string) *RunBuilder {
	metav1.SetMetaDataAnnotation(&r.ObjectMeta, key, value)
	return r
}

// Pending submits the run suspended.
func (r *RunBuilder) Pending() *RunBuilder {
	r.Spec.Status = tektonv1.PipelineRunSpecStatusPending
	return r
}

// Timeout sets the whole run's timeout.
func (r *RunBuilder) Timeout(d time.Duration) *RunBuilder {
	r.Spec.Timeouts = &tektonv1.TimeoutFields{Pipeline: &metav1.Duration{Duration: d}}
	return r
}

// Param declares and gives a param, which is an array if it has several values.
func (r *RunBuilder) Param(name, value string, more ...string) *RunBuilder {
	given := tektonv1.NewStructuredValues(value, more...)
	r.Spec.PipelineSpec.Params = append(r.Spec.PipelineSpec.Params, tektonv1.ParamSpec{Name: name, Type: given.Type})
	r.Spec.Params = append(r.Spec.Params, tektonv1.Param{Name: name, Value: *given})
	return r
}

// Template sets the run's pod template.
func (r *RunBuilder) Template(template *pod.Template) *RunBuilder {
	r.Spec.TaskRunTemplate.PodTemplate = template
	return r
}

// TaskTemplate sets one task's pod template in taskRunSpecs.
func (r *RunBuilder) TaskTemplate(task string, template *pod.Template) *RunBuilder {
	return r.Override(tektonv1.PipelineTaskRunSpec{PipelineTaskName: task, PodTemplate: template})
}

// Override adds to taskRunSpecs.
func (r *RunBuilder) Override(spec tektonv1.PipelineTaskRunSpec) *RunBuilder {
	r.Spec.TaskRunSpecs = append(r.Spec.TaskRunSpecs, spec)
	return r
}

// Volume binds a workspace to a new claim. The storage class may be left out.
func (r *RunBuilder) Volume(workspace string, mode corev1.PersistentVolumeAccessMode, class ...string) *RunBuilder {
	claim := Claim("", mode)
	if name := cmp.Or(class...); name != "" {
		claim.Spec.StorageClassName = &name
	}
	return r.Bind(tektonv1.WorkspaceBinding{Name: workspace, VolumeClaimTemplate: claim})
}

// Bind declares and binds a workspace.
func (r *RunBuilder) Bind(binding tektonv1.WorkspaceBinding) *RunBuilder {
	r.Spec.PipelineSpec.Workspaces = append(r.Spec.PipelineSpec.Workspaces, tektonv1.PipelineWorkspaceDeclaration{Name: binding.Name})
	r.Spec.Workspaces = append(r.Spec.Workspaces, binding)
	return r
}

// Extract moves the inline pipeline to a Pipeline that the run refers to.
func (r *RunBuilder) Extract(name string) *tektonv1.Pipeline {
	pipeline := &tektonv1.Pipeline{TypeMeta: metav1.TypeMeta{APIVersion: "tekton.dev/v1", Kind: "Pipeline"}, Spec: *r.Spec.PipelineSpec}
	pipeline.Name, r.Spec.PipelineSpec, r.Spec.PipelineRef = name, nil, &tektonv1.PipelineRef{Name: name}
	return pipeline
}

// Claim is a small PersistentVolumeClaim.
func Claim(name string, mode corev1.PersistentVolumeAccessMode) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{mode},
		Resources:   corev1.VolumeResourceRequirements{Requests: Resources("storage=1Gi")},
	}}
}
