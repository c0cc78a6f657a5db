package controller

import (
	"cmp"
	"context"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/kueue/pkg/workload"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
)

// standInForTekton writes the statuses that no worker will, since Tekton ignores a run that MultiKueue manages.
func (j *job) standInForTekton(ctx context.Context) error {
	dispatched := j.Workload != nil && workload.HasQuotaReservation(j.Workload)
	switch {
	case j.Status.Done():
	case j.IsEnding() || j.IsStopping():
		// The run's end finishes its Workload, and MultiKueue then deletes the worker's copy.
		return j.setOutcome(ctx, corev1.ConditionFalse, tektonv1.PipelineRunReasonCancelled, "The PipelineRun was cancelled on the hub")
	case len(j.Status.Conditions) == 0 || (!dispatched && j.Status.StartTime != nil):
		return j.setOutcome(ctx, corev1.ConditionUnknown, tektonv1.PipelineRunReasonPending, "The PipelineRun is waiting for a worker cluster")
	}
	return nil
}

// followHub stands in for planning, which a hub has done. Its Workload cannot be
// corrected here: the hub would only send the same one again.
func (j *job) followHub(ctx context.Context) error {
	switch {
	case j.IsEnding():
	case j.Workload == nil:
		return cmp.Or[error](j.stop(ctx, "its Workload is gone"), wait(time.Second))
	case j.decision.Outgrown != "":
		j.say(corev1.EventTypeWarning, v1alpha1.ReasonPlanFailed, "", "The hub's plan does not hold on this worker: "+j.decision.Outgrown)
		return j.cancel(ctx, tektonv1.PipelineRunSpecStatusCancelled, j.decision.Outgrown)
	}
	return nil
}
