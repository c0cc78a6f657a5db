package controller

import (
	"cmp"
	"context"
	"slices"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/kueue/pkg/controller/jobframework"
	"sigs.k8s.io/kueue/pkg/workload"
	workloadfinish "sigs.k8s.io/kueue/pkg/workload/finish"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/gate"
	"github.com/tekqueue/tekqueue/internal/plan"
	"github.com/tekqueue/tekqueue/internal/resolve"
	"github.com/tekqueue/tekqueue/internal/view"
)

// keepPlanCurrent plans a run that has no Workload, and replaces a plan that no longer holds.
func (j *job) keepPlanCurrent(ctx context.Context) error {
	switch {
	case j.OnWorker():
		return j.followHub(ctx)
	case j.Workload == nil:
		return j.planFirst(ctx)
	case j.IsEnding() || j.Workload.DeletionTimestamp != nil || !workload.IsActive(j.Workload):
		// A new Workload would undo an admin's deactivation.
		return nil
	case workloadfinish.IsFinished(j.Workload) && j.OnHub():
		// MultiKueue has finished it, and the run's last status is on its way.
		return nil
	case workloadfinish.IsFinished(j.Workload):
		return j.outliveWorkload(ctx)
	case j.decision.Outgrown != "":
		return j.replaceWorkload(ctx, j.decision.Outgrown)
	case j.IsSuspended() && j.IsAdmitted() && j.isTied() && !j.State.Record.Pinned && j.hasMoved():
		return j.replaceWorkload(ctx, "it was admitted on other flavors, but its pod template or a volume ties it to the nodes that it started on")
	}
	// A plan that was made before its queue existed can be admitted before it is corrected.
	blind := j.State.Record.Queue == "" && j.Placement == nil
	if j.State.Record.Unmetered || (workload.HasQuotaReservation(j.Workload) && !blind) {
		return nil
	}
	queue, err := j.queue(ctx)
	if err != nil || queue == nil || queue.Fingerprint() == j.State.Record.Queue {
		return err
	}
	if j.Placement != nil || workload.HasQuotaReservation(j.Workload) {
		return j.replaceWorkload(ctx, "its queue has changed")
	}
	// Changing the Workload in place keeps its turn.
	updated := j.Workload.DeepCopy()
	updated.Spec.QueueName = jobframework.QueueName(j)
	if updated.Spec.PodSets, err = j.plan(ctx, queue); err != nil {
		return err
	}
	return cmp.Or[error](j.client.Update(ctx, updated), wait(0))
}

// outliveWorkload handles a Workload that is finished while its run is not.
func (j *job) outliveWorkload(ctx context.Context) error {
	finished := meta.FindStatusCondition(j.Workload.Status.Conditions, kueue.WorkloadFinished)
	// An admission check contradicts the flavor, and would do so again.
	if finished.Reason == jobframework.FailedToStartFinishedReason && j.IsPending() {
		return j.setOutcome(ctx, corev1.ConditionFalse, tektonv1.PipelineRunReasonFailed, "Kueue could not start the run: "+finished.Message)
	}
	return j.replaceWorkload(ctx, "its Workload was marked finished too early")
}

func (j *job) planFirst(ctx context.Context) error {
	if left := time.Until(j.ledger.createdWorkload.Add(time.Second)); left > 0 {
		return wait(left)
	}
	if !j.IsSuspended() || j.IsActive() {
		return cmp.Or[error](j.stop(ctx, "The run has no Workload"), wait(0))
	}
	queue, err := j.queue(ctx)
	if err == nil {
		j.planned, err = j.plan(ctx, queue)
	}
	return err
}

func (j *job) queue(ctx context.Context) (*plan.Queue, error) {
	return resolve.Queue(ctx, j.client, client.ObjectKey{Namespace: j.Namespace, Name: string(jobframework.QueueName(j))})
}

// replaceWorkload deletes the Workload, since a reservation cannot be changed.
// Its finalizer keeps the quota until the run has drained, and then it is planned anew.
func (j *job) replaceWorkload(ctx context.Context, why string) error {
	if j.Placement != nil {
		if j.IsPaused() {
			j.say(corev1.EventTypeNormal, v1alpha1.ReasonRequeued, "", "The run goes back in the queue with a new plan, because "+why)
		} else if err := j.pause(ctx, "NewPlan", why); err != nil {
			return err
		}
	}
	return cmp.Or[error](client.IgnoreNotFound(j.client.Delete(ctx, j.Workload.DeepCopy(), client.Preconditions{UID: &j.Workload.UID})), wait(0))
}

// isTied reports whether a started run has to go on where it began.
func (j *job) isTied() bool {
	holdsVolume := func(pod gate.Pod) bool { return pod.Phase != gate.Gated && len(pod.Claims) > 0 }
	return j.Placement != nil && (j.Placement.Original != nil ||
		slices.ContainsFunc(j.State.Assistants, func(pod gate.Pod) bool { return pod.Phase == gate.Started }) ||
		slices.ContainsFunc(j.State.Cells, func(cell gate.Cell) bool { return slices.ContainsFunc(cell.Pods, holdsVolume) }))
}

// hasMoved reports whether a PodSet with work left got other flavors than it had.
func (j *job) hasMoved() bool {
	assignments := j.Workload.Status.Admission.PodSetAssignments
	var whole []string
	if last := assignments[len(assignments)-1]; last.Name == plan.RunPodSet {
		whole = view.FlavorsOf(last)
	}
	for _, assignment := range assignments {
		before, now := j.Placement.PodSet(string(assignment.Name)), view.FlavorsOf(assignment)
		if now == nil {
			now = whole
		}
		if assignment.Name != plan.RunPodSet && ptr.Deref(assignment.Count, 1) > 0 && (before == nil || (before.Flavors != nil && !slices.Equal(before.Flavors, now))) {
			return true
		}
	}
	return false
}
