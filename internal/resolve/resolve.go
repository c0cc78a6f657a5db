// Package resolve gathers what a plan needs: Pipelines and Tasks from the
// cluster, from resolvers or from files, and the settings that shape their pods.
package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"knative.dev/pkg/kmeta"

	"github.com/tekqueue/tekqueue/internal/params"
	"github.com/tekqueue/tekqueue/internal/plan"
)

// A Ref points at a Pipeline or a Task, with its params substituted.
type Ref struct {
	Name     string
	Resolver string
	Params   tektonv1.Params
	// Requester is the name that Tekton derives a ResolutionRequest's name from.
	Requester string
}

func (r Ref) String() string {
	if r.Resolver == "" {
		return fmt.Sprintf("%q", r.Name)
	}
	parts := []string{r.Name}
	for _, param := range r.Params {
		parts = append(parts, param.Name+"="+params.Text(param.Value))
	}
	return fmt.Sprintf("%q from the %s resolver", strings.TrimSpace(strings.Join(parts, " ")), r.Resolver)
}

// A Source fetches Pipelines and Tasks.
type Source interface {
	Pipeline(ctx context.Context, ref Ref) (*tektonv1.Pipeline, error)
	Task(ctx context.Context, ref Ref) (*tektonv1.Task, error)
}

var (
	// ErrPending means that a resolver has yet to answer.
	ErrPending = errors.New("waiting for a resolver")
	// ErrNoMatch means that files hold nothing for a reference. The plan goes on without it, and warns.
	ErrNoMatch = errors.New("is not among the files")
)

// A Failure is an error that trying again will not cure. Any other is transient.
type Failure struct {
	// Reason is the one that Tekton gives a run for this fault.
	Reason tektonv1.PipelineRunReason
	Err    error
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

func invalid(format string, args ...any) error {
	return &Failure{tektonv1.PipelineRunReasonFailedValidation, fmt.Errorf(format, args...)}
}

// Started is what a run that is under way has already settled. Keys are task paths.
type Started struct {
	Progress map[string]plan.TaskProgress
	// Specs holds the pipelines that Tekton froze in the status of the run ("") and its children.
	Specs map[string]*tektonv1.PipelineSpec
}

type walker struct {
	Started
	source  Source
	run     *tektonv1.PipelineRun
	tasks   int
	fetched map[string]*tektonv1.Task
	// delay is the first transient error. The walk goes on, so that resolvers work side by side.
	delay error
}

// A site is where a pipeline is used: by the run itself, or by one of its tasks.
type site struct {
	path, runName string
	params        tektonv1.Params
	// outer is the scope that the reference to the pipeline is expanded in.
	outer *params.Scope
	// within lists the references that lead here.
	within []string
}

// Pipeline resolves every reference in a run.
func Pipeline(ctx context.Context, source Source, run *tektonv1.PipelineRun, started Started) (*plan.Pipeline, error) {
	w := &walker{Started: started, source: source, run: run, fetched: map[string]*tektonv1.Task{}}
	scope := params.NewScope(nil, run.Spec.Params, w.context(run.Name, ""))
	pipeline, err := w.pipeline(ctx, run.Spec.PipelineSpec, run.Spec.PipelineRef, site{runName: run.Name, params: run.Spec.Params, outer: scope}, run.Name)
	if errors.Is(err, ErrNoMatch) {
		return &plan.Pipeline{Params: scope, Unsized: err.Error()}, nil
	}
	return pipeline, cmp.Or(err, w.delay)
}

func (w *walker) context(runName, pipelineName string) map[string]string {
	return map[string]string{
		"context.pipelineRun.name": runName, "context.pipelineRun.namespace": w.run.Namespace,
		"context.pipelineRun.uid": string(w.run.UID), "context.pipeline.name": pipelineName,
	}
}

func (w *walker) pipeline(ctx context.Context, spec *tektonv1.PipelineSpec, ref *tektonv1.PipelineRef, at site, requester string) (*plan.Pipeline, error) {
	resolved, name := &plan.Pipeline{}, at.runName
	switch spec = cmp.Or(w.Specs[at.path], spec); {
	case spec != nil:
	case ref == nil:
		return nil, invalid("it has neither a pipelineSpec nor a pipelineRef")
	default:
		target := Ref{at.outer.String(ref.Name), string(ref.Resolver), at.outer.Params(ref.Params), requester}
		if slices.Contains(at.within, target.String()) {
			return nil, invalid("Pipeline %s contains itself", target)
		}
		pipeline, err := w.source.Pipeline(ctx, target)
		if err != nil {
			return nil, blame(err, tektonv1.PipelineRunReasonCouldntGetPipeline, "Pipeline "+target.String())
		}
		spec, name, resolved.Annotations = &pipeline.Spec, pipeline.Name, pipeline.Annotations
		at.within = append(slices.Clip(at.within), target.String())
	}
	if w.tasks += len(spec.Tasks) + len(spec.Finally); w.tasks > plan.MaxTasks {
		return nil, invalid("it has more than %d tasks, which is the limit", plan.MaxTasks)
	}
	resolved.Params = params.NewScope(spec.Params, at.params, w.context(at.runName, name))
	var err error
	if resolved.Tasks, err = w.each(ctx, spec.Tasks, resolved.Params, at); err != nil {
		return nil, err
	}
	resolved.Finally, err = w.each(ctx, spec.Finally, resolved.Params, at)
	return resolved, err
}

func (w *walker) each(ctx context.Context, tasks []tektonv1.PipelineTask, scope *params.Scope, at site) ([]plan.PipelineTask, error) {
	resolved := make([]plan.PipelineTask, len(tasks))
	for i := range tasks {
		task := &resolved[i]
		task.PipelineTask = &tasks[i]
		path := strings.TrimPrefix(at.path+"/"+task.Name, "/")
		if w.Progress[path].Done {
			continue
		}
		var failure *Failure
		switch err := w.task(ctx, task, scope, at, path); {
		case errors.Is(err, ErrNoMatch):
			task.Unsized = err.Error()
		case errors.As(err, &failure):
			return nil, fmt.Errorf("task %q: %w", task.Name, err)
		case err != nil && (w.delay == nil || errors.Is(w.delay, ErrPending)):
			w.delay = fmt.Errorf("task %q: %w", task.Name, err)
		}
	}
	return resolved, nil
}

func (w *walker) task(ctx context.Context, task *plan.PipelineTask, scope *params.Scope, at site, path string) (err error) {
	childName := kmeta.ChildName(at.runName, "-"+task.Name)
	switch {
	case task.TaskRef.IsCustomTask() || task.TaskSpec.IsCustomTask():
	case task.TaskSpec != nil:
		task.Spec = &task.TaskSpec.TaskSpec
	case task.TaskRef != nil:
		ref := Ref{scope.String(task.TaskRef.Name), string(task.TaskRef.Resolver), scope.Params(task.TaskRef.Params), childName}
		if strings.Contains(ref.String(), "$(tasks.") {
			task.Unsized = "its reference " + ref.String() + " depends on a result"
			return nil
		}
		// A name means the same Task each time. Each remote request is Tekton's to reuse, so all are made.
		found := w.fetched[ref.String()]
		if found == nil || ref.Resolver != "" {
			if found, err = w.source.Task(ctx, ref); err != nil {
				return blame(err, tektonv1.PipelineRunReasonCouldntGetTask, "Task "+ref.String())
			}
		}
		task.Spec, w.fetched[ref.String()] = &found.Spec, found
	case task.PipelineSpec != nil || task.PipelineRef != nil:
		if strings.Count(path, "/") >= plan.MaxNesting {
			return invalid("child pipelines nest deeper than the limit of %d", plan.MaxNesting)
		}
		task.Child, err = w.pipeline(ctx, task.PipelineSpec, task.PipelineRef, site{path, childName, scope.Params(task.Params), scope, at.within}, at.runName)
	default:
		return invalid("it has no taskRef, taskSpec, pipelineRef or pipelineSpec")
	}
	return err
}

// blame names the reference in an error, and gives a Failure its reason.
func blame(err error, reason tektonv1.PipelineRunReason, what string) error {
	var failure *Failure
	switch {
	case errors.As(err, &failure):
		return &Failure{reason, fmt.Errorf("%s: %w", what, failure.Err)}
	case errors.Is(err, ErrNoMatch):
		return fmt.Errorf("%s %w", what, err)
	default:
		return fmt.Errorf("%s: %w", what, err)
	}
}
