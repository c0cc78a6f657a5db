package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/kueue/pkg/controller/jobframework"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/metrics"
	"github.com/tekqueue/tekqueue/internal/plan"
	"github.com/tekqueue/tekqueue/internal/resolve"
	"github.com/tekqueue/tekqueue/internal/slim"
)

const (
	// applyGrace lets a run be applied just ahead of its Pipeline and Tasks.
	applyGrace = 5 * time.Second
	// pollInterval is for what no event announces, such as a new kind of node.
	pollInterval = 30 * time.Second
)

// plan works out the run's PodSets, or why there are none yet.
func (j *job) plan(ctx context.Context, queue *plan.Queue) ([]kueue.PodSet, error) {
	if err := j.awaitResolvers(ctx); err != nil {
		return nil, err
	}
	defer metrics.Planned(time.Now())
	input, err := j.gather(ctx, queue)
	if err != nil {
		return nil, j.handleUnplanned(ctx, err)
	}
	planned, err := plan.Build(input)
	var podSets []kueue.PodSet
	if err == nil {
		podSets, err = planned.WorkloadPodSets()
	}
	if err != nil {
		return nil, j.handleUnplanned(ctx, &resolve.Failure{Reason: tektonv1.PipelineRunReasonFailedValidation, Err: err})
	}
	if queue == nil {
		j.say(corev1.EventTypeWarning, v1alpha1.ReasonInadmissible, "",
			fmt.Sprintf("LocalQueue %q or its ClusterQueue does not exist. The run waits until it does", jobframework.QueueName(j)))
	}
	for _, warning := range planned.Warnings[:min(len(planned.Warnings), 10)] {
		j.say(corev1.EventTypeNormal, v1alpha1.ReasonPlanWarning, "", warning)
	}
	for _, obstacle := range planned.Obstacles {
		j.say(corev1.EventTypeWarning, v1alpha1.ReasonInadmissible, "", "The run cannot be admitted as things stand: "+obstacle)
	}
	if planned.Withhold {
		return nil, wait(pollInterval)
	}
	return podSets, nil
}

// awaitResolvers spares reading every answer again each time that one more arrives.
func (j *job) awaitResolvers(ctx context.Context) error {
	if left := time.Until(j.ledger.askAgain); left > 0 {
		return wait(left)
	}
	var requests slim.ResolutionRequestList
	if err := j.reader.Owned(ctx, &requests, j.Namespace, j.UID); err != nil {
		return err
	}
	if slices.ContainsFunc(requests.Items, func(r slim.ResolutionRequest) bool { return !r.Status.Done() }) {
		return wait(pollInterval)
	}
	return nil
}

// gather reads the whole run, which the cache does not hold, and all that it refers to.
func (j *job) gather(ctx context.Context, queue *plan.Queue) (plan.Input, error) {
	input := plan.Input{Run: &tektonv1.PipelineRun{}, Config: j.Config.Current().Configuration, Queue: queue}
	if err := j.live.Get(ctx, client.ObjectKeyFromObject(j.PipelineRun), input.Run); err != nil {
		return input, cmp.Or[error](client.IgnoreNotFound(err), wait(0))
	}
	if input.Run.UID != j.UID {
		return input, wait(0)
	}
	template := &input.Run.Spec.TaskRunTemplate.PodTemplate
	*template = j.Placement.Restore(*template)
	if j.isTied() {
		input.Pins = j.Placement.Flavors()
	}
	if j.Config.Current().Sizing == v1alpha1.SizingDeclared {
		return input, nil
	}
	var err error
	if input.Cluster, err = resolve.Settings(ctx, j.client, j.live, j.TektonNamespace, input.Run); err != nil {
		return input, err
	}
	input.Cluster.MaxPodSets = j.MaxPodSets
	var started resolve.Started
	// A hub's nodes are not the ones that will run it, and each dispatch starts over.
	if !j.OnHub() {
		if input.Cluster.NodeArchs, err = resolve.NodeArchs(ctx, j.client); err != nil {
			return input, err
		}
		input.Progress = j.State.Progress()
		started = resolve.Started{Progress: input.Progress, Specs: map[string]*tektonv1.PipelineSpec{"": input.Run.Status.PipelineSpec}}
	}
	for path, child := range j.Children {
		var whole tektonv1.PipelineRun
		if err := j.live.Get(ctx, client.ObjectKeyFromObject(child), &whole); client.IgnoreNotFound(err) != nil {
			return input, err
		}
		started.Specs[path] = whole.Status.PipelineSpec
	}
	source := &resolve.Cluster{Client: j.live, Run: input.Run, DefaultResolver: input.Cluster.Defaults.DefaultResolverType}
	input.Pipeline, err = resolve.Pipeline(ctx, source, input.Run, started)
	return input, err
}

// handleUnplanned is the one place where planning errors become events, waits or the run's failure.
func (j *job) handleUnplanned(ctx context.Context, err error) error {
	var failure *resolve.Failure
	switch {
	case errors.As(err, new(wait)):
		return err
	case errors.Is(err, resolve.ErrPending):
		j.say(corev1.EventTypeNormal, v1alpha1.ReasonResolving, "pending", "The run joins the queue once it can be sized: "+err.Error())
		return wait(applyGrace)
	case errors.Is(err, resolve.ErrResolverFault):
		j.say(corev1.EventTypeWarning, v1alpha1.ReasonResolving, "fault", "The run joins the queue once it can be sized: "+err.Error())
		delay := min(time.Second<<min(j.ledger.faults, 8), 2*time.Minute)
		j.ledger.faults, j.ledger.askAgain = j.ledger.faults+1, time.Now().Add(delay)
		return wait(delay)
	case !errors.As(err, &failure):
		return j.complain(err)
	}
	j.say(corev1.EventTypeWarning, v1alpha1.ReasonPlanFailed, "", "The run cannot be planned: "+err.Error())
	if !j.IsPending() && !j.OnHub() {
		// Its status is Tekton's now, and Tekton meets the same fault.
		return wait(pollInterval)
	}
	if errors.Is(err, resolve.ErrNotFound) && time.Since(j.CreationTimestamp.Time) < applyGrace {
		return wait(time.Second)
	}
	return cmp.Or[error](j.setOutcome(ctx, corev1.ConditionFalse, failure.Reason, "The run cannot be planned: "+err.Error()), wait(0))
}
