package builder

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/tekqueue/tekqueue/test/sandbox/script"
)

// Image is never pulled.
const Image = "example.invalid/tool"

// TaskBuilder builds a pipeline task with an inline spec.
type TaskBuilder struct{ tektonv1.PipelineTask }

// Task has one step for each list of requests, such as "cpu=1".
func Task(name string, steps ...string) *TaskBuilder {
	t := &TaskBuilder{tektonv1.PipelineTask{Name: name, TaskSpec: &tektonv1.EmbeddedTask{}}}
	if steps == nil {
		steps = []string{""}
	}
	for i, requests := range steps {
		t.TaskSpec.Steps = append(t.TaskSpec.Steps, tektonv1.Step{Name: fmt.Sprint("s", i), Image: Image, Script: "true", ComputeResources: requirements(requests)})
	}
	return t
}

// Child is a task that runs a pipeline of its own.
func Child(name string, tasks ...*TaskBuilder) *TaskBuilder {
	return &TaskBuilder{tektonv1.PipelineTask{Name: name, PipelineSpec: &tektonv1.PipelineSpec{Tasks: pipelineTasks(tasks)}}}
}

// Remote is a task from a resolver, with params such as "kind=task name=build".
func Remote(name, resolver, params string) *TaskBuilder {
	return &TaskBuilder{tektonv1.PipelineTask{Name: name, TaskRef: &tektonv1.TaskRef{ResolverRef: Resolver(resolver, params)}}}
}

// Resolver is a reference with params such as "kind=task name=build".
func Resolver(resolver, params string) tektonv1.ResolverRef {
	ref := tektonv1.ResolverRef{Resolver: tektonv1.ResolverName(resolver)}
	for field := range strings.FieldsSeq(params) {
		name, value, _ := strings.Cut(field, "=")
		ref.Params = append(ref.Params, tektonv1.Param{Name: name, Value: *tektonv1.NewStructuredValues(value)})
	}
	return ref
}

// requirements repeats extended resources as limits, which Kubernetes demands.
func requirements(requests string) corev1.ResourceRequirements {
	r := corev1.ResourceRequirements{Requests: Resources(requests)}
	for name, amount := range r.Requests {
		if strings.Contains(string(name), "/") {
			r.Limits = corev1.ResourceList{name: amount}
		}
	}
	return r
}

// After sets runAfter.
func (t *TaskBuilder) After(tasks ...string) *TaskBuilder {
	t.RunAfter = tasks
	return t
}

// Sidecar adds a sidecar.
func (t *TaskBuilder) Sidecar(requests string) *TaskBuilder {
	t.TaskSpec.Sidecars = append(t.TaskSpec.Sidecars, tektonv1.Sidecar{
		Name: fmt.Sprint("side", len(t.TaskSpec.Sidecars)), Image: Image, Script: "sleep 1d", ComputeResources: requirements(requests),
	})
	return t
}

// Over adds a matrix param.
func (t *TaskBuilder) Over(param string, values ...string) *TaskBuilder {
	return t.over(param, tektonv1.ParamValue{Type: tektonv1.ParamTypeArray, ArrayVal: append([]string{}, values...)})
}

// OverResult adds a matrix param that an array result feeds.
func (t *TaskBuilder) OverResult(param, task, result string) *TaskBuilder {
	return t.over(param, *tektonv1.NewStructuredValues(fmt.Sprintf("$(tasks.%s.results.%s[*])", task, result)))
}

func (t *TaskBuilder) over(param string, value tektonv1.ParamValue) *TaskBuilder {
	if t.Matrix == nil {
		t.Matrix = &tektonv1.Matrix{}
	}
	t.Matrix.Params = append(t.Matrix.Params, tektonv1.Param{Name: param, Value: value})
	return t.declare(param, tektonv1.ParamTypeString)
}

// Include adds a matrix row, such as "ARCH=arm64".
func (t *TaskBuilder) Include(params string) *TaskBuilder {
	if t.Matrix == nil {
		t.Matrix = &tektonv1.Matrix{}
	}
	row := Resolver("", params).Params
	t.Matrix.Include = append(t.Matrix.Include, tektonv1.IncludeParams{Params: row})
	for _, param := range row {
		t.declare(param.Name, tektonv1.ParamTypeString)
	}
	// Not every combination gets every row's params.
	for i := range t.TaskSpec.Params {
		t.TaskSpec.Params[i].Default = tektonv1.NewStructuredValues("")
	}
	return t
}

func (t *TaskBuilder) declare(param string, kind tektonv1.ParamType) *TaskBuilder {
	for _, spec := range t.TaskSpec.Params {
		if spec.Name == param {
			return t
		}
	}
	t.TaskSpec.Params = append(t.TaskSpec.Params, tektonv1.ParamSpec{Name: param, Type: kind})
	return t
}

// Param passes a value, which is an array if it is a [*] reference.
func (t *TaskBuilder) Param(name, value string) *TaskBuilder {
	t.Params = append(t.Params, tektonv1.Param{Name: name, Value: *tektonv1.NewStructuredValues(value)})
	if strings.HasSuffix(value, "[*])") {
		return t.declare(name, tektonv1.ParamTypeArray)
	}
	return t.declare(name, tektonv1.ParamTypeString)
}

// Mounts uses a workspace.
func (t *TaskBuilder) Mounts(workspace string) *TaskBuilder {
	t.Workspaces = append(t.Workspaces, tektonv1.WorkspacePipelineTaskBinding{Name: workspace, Workspace: workspace})
	t.TaskSpec.Workspaces = append(t.TaskSpec.Workspaces, tektonv1.WorkspaceDeclaration{Name: workspace})
	return t
}

// Reads uses a workspace read-only.
func (t *TaskBuilder) Reads(workspace string) *TaskBuilder {
	t.Mounts(workspace).TaskSpec.Workspaces[len(t.TaskSpec.Workspaces)-1].ReadOnly = true
	return t
}

// Skipped guards the task with a condition that is false.
func (t *TaskBuilder) Skipped() *TaskBuilder {
	t.When = tektonv1.WhenExpressions{{Input: "a", Operator: selection.In, Values: []string{"b"}}}
	return t
}

// Within sets the task's timeout.
func (t *TaskBuilder) Within(timeout time.Duration) *TaskBuilder {
	t.Timeout = &metav1.Duration{Duration: timeout}
	return t
}

// Annotate sets an annotation on the task's pods.
func (t *TaskBuilder) Annotate(key, value string) *TaskBuilder {
	if t.TaskSpec.Metadata.Annotations == nil {
		t.TaskSpec.Metadata.Annotations = map[string]string{}
	}
	t.TaskSpec.Metadata.Annotations[key] = value
	return t
}

// Lasts sets how long the simulated pod runs.
func (t *TaskBuilder) Lasts(d time.Duration) *TaskBuilder {
	return t.Annotate(script.DurationAnnotation, d.String())
}

// Blocks runs until a test finishes it.
func (t *TaskBuilder) Blocks() *TaskBuilder { return t.Lasts(time.Hour) }

// FailsAtFirst fails once, and succeeds on its retry.
func (t *TaskBuilder) FailsAtFirst() *TaskBuilder {
	t.Retries = 1
	return t.Annotate(script.FailuresAnnotation, "1")
}

// Yields writes one result, which is an array if it has several values.
func (t *TaskBuilder) Yields(result, value string, more ...string) *TaskBuilder {
	given := tektonv1.NewStructuredValues(value, more...)
	t.TaskSpec.Results = append(t.TaskSpec.Results, tektonv1.TaskResult{Name: result, Type: tektonv1.ResultsType(given.Type)})
	text, _ := json.Marshal(map[string]*tektonv1.ParamValue{result: given})
	return t.Annotate(script.ResultsAnnotation, string(text))
}

// Extract moves the inline spec to a Task that this one refers to.
func (t *TaskBuilder) Extract(name string) *tektonv1.Task {
	task := &tektonv1.Task{TypeMeta: metav1.TypeMeta{APIVersion: "tekton.dev/v1", Kind: "Task"}, Spec: t.TaskSpec.TaskSpec}
	task.Name, task.Annotations = name, t.TaskSpec.Metadata.Annotations
	t.TaskSpec, t.TaskRef = nil, &tektonv1.TaskRef{Name: name}
	return task
}
