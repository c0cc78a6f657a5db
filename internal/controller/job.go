package controller

import (
	"cmp"
	"context"
	"fmt"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/kueue/pkg/controller/jobframework"
	"sigs.k8s.io/kueue/pkg/podset"
	"sigs.k8s.io/kueue/pkg/workload"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/gate"
	"github.com/tekqueue/tekqueue/internal/slim"
	"github.com/tekqueue/tekqueue/internal/view"
)

// A job is one run for the length of one reconcile, and Kueue's view of it.
type job struct {
	*reconciler
	view.Run
	ledger   *ledger
	decision gate.Decision
	// planned is set when a Workload is to be made.
	planned []kueue.PodSet
}

var (
	_ jobframework.GenericJob                      = (*job)(nil)
	_ jobframework.TopLevelJob                     = (*job)(nil)
	_ jobframework.JobWithCustomStop               = (*job)(nil)
	_ jobframework.JobWithReclaimablePods          = (*job)(nil)
	_ jobframework.JobWithCustomWorkloadConditions = (*job)(nil)
)

func (r *reconciler) newJob(ctx context.Context, run *slim.PipelineRun, wl *kueue.Workload) (*job, error) {
	j := &job{reconciler: r, ledger: r.ledgers.open(client.ObjectKeyFromObject(run), run.UID)}
	if run.ResourceVersion == j.ledger.replacedVersion {
		return nil, wait(cacheLag)
	}
	if !j.ledger.current && run.Annotations[v1alpha1.PlacementAnnotation] != "" {
		if current, err := r.caughtUp(ctx, run.Namespace, run.UID, wl); !current {
			return nil, cmp.Or[error](err, wait(cacheLag))
		}
	}
	j.ledger.current = true
	var err error
	if j.Run, err = r.reader.Run(ctx, run.DeepCopy(), wl, j.ledger.Unseen); err != nil {
		return nil, j.complain(err)
	}
	for i := range j.State.Reservations {
		if reservation := &j.State.Reservations[i]; j.ledger.returnedFrom == wl.UID {
			reservation.Returned = max(reservation.Returned, j.ledger.returned[reservation.Name])
		}
	}
	if mode := &j.State.Mode; *mode == gate.Draining && j.endsOnEviction() && j.IsStopping() {
		*mode = gate.Open
	} else if *mode == gate.Draining && j.ledger.drained {
		*mode = gate.Closed
	}
	j.decision = gate.Decide(&j.State)
	if j.State.Mode != gate.Closed {
		j.ledger.drained = j.State.Mode == gate.Draining && !j.decision.Active
	}
	return j, nil
}

func (j *job) Object() client.Object        { return j.PipelineRun }
func (j *job) GVK() schema.GroupVersionKind { return view.RunGVK }
func (j *job) IsTopLevel() bool             { return true }
func (j *job) Suspend()                     { j.Spec.Status = tektonv1.PipelineRunSpecStatusPending }

// IsSuspended is true too of a run whose placement is out of date, so that Kueue has it placed again.
func (j *job) IsSuspended() bool {
	return !j.IsEnding() && (j.IsPending() || j.IsPaused() || (j.IsAdmitted() && !j.IsPlaced()))
}

// IsActive keeps an evicted run's quota while its pods run, and for its finally tasks if it is being cancelled.
func (j *job) IsActive() bool {
	return j.decision.Active || (j.HoldsQuota() && !j.OnHub() && j.endsOnEviction() && !j.IsEnding())
}

// RestorePodSetsInfo has nothing to do: a pod template is written only as a run starts, and then cannot change.
func (j *job) RestorePodSetsInfo(context.Context, []podset.PodSetInfo) bool { return false }

// Finished waits for the pods, because Tekton calls a run done before they stop.
func (j *job) Finished(context.Context) (message string, success, finished bool) {
	result := j.Status.Result()
	return fmt.Sprint("The PipelineRun ended: ", result.Reason), result.Status == corev1.ConditionTrue, j.Status.Done() && !j.decision.Active
}

// PodSets reads the plan back from the Workload, so that nothing but a new Workload changes it.
func (j *job) PodSets(context.Context, client.Client) ([]kueue.PodSet, error) {
	if j.Workload == nil {
		return j.planned, nil
	}
	return j.Workload.Spec.DeepCopy().PodSets, nil
}

func (j *job) ReclaimablePods(context.Context, client.Client) ([]kueue.ReclaimablePod, error) {
	if j.Placement == nil || j.OnHub() {
		return j.Workload.Status.ReclaimablePods, nil
	}
	j.ledger.returned, j.ledger.returnedFrom = j.decision.Returned, j.Workload.UID
	var reclaimable []kueue.ReclaimablePod
	for _, podSet := range j.Workload.Spec.PodSets {
		if count := j.decision.Returned[string(podSet.Name)]; count > 0 {
			reclaimable = append(reclaimable, kueue.ReclaimablePod{Name: podSet.Name, Count: int32(count)})
		}
	}
	return reclaimable, nil
}

// PodsReady is true from the start: a pipeline's pods come and go, and are never all there at once.
func (j *job) PodsReady(context.Context, client.Client) bool { return j.IsPlaced() && !j.IsPaused() }

// CustomWorkloadConditions reports PodsReady. The framework's own reporting
// needs Kueue's scheduler cache, and costs a write for every run that waits.
func (j *job) CustomWorkloadConditions(wl *kueue.Workload) ([]metav1.Condition, bool) {
	var condition metav1.Condition
	switch reported := meta.IsStatusConditionTrue(wl.Status.Conditions, kueue.WorkloadPodsReady); {
	case !reported && j.PodsReady(context.Background(), nil) && !j.IsEnding():
		condition = workload.CreatePodsReadyCondition(metav1.ConditionTrue, kueue.WorkloadStarted, "The PipelineRun has started", clock.RealClock{})
	case reported && !workload.HasQuotaReservation(wl):
		condition = workload.CreatePodsReadyCondition(metav1.ConditionFalse, kueue.WorkloadWaitForStart, "The PipelineRun is paused", clock.RealClock{})
	default:
		return nil, false
	}
	return []metav1.Condition{condition}, true
}
