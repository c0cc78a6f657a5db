package controller

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/kueue/pkg/controller/jobframework"
	"sigs.k8s.io/kueue/pkg/podset"
	"sigs.k8s.io/kueue/pkg/workload"
	workloadfinish "sigs.k8s.io/kueue/pkg/workload/finish"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/gate"
	"github.com/tekqueue/tekqueue/internal/placement"
	"github.com/tekqueue/tekqueue/internal/plan"
	"github.com/tekqueue/tekqueue/internal/slim"
)

// A job is one run for the length of one reconcile, and Kueue's view of it.
type job struct {
	*reconciler
	observation
	ledger *ledger
	run    *slim.PipelineRun
	// wl is nil while there is no Workload, and is shared with the cache.
	wl *kueue.Workload
	// placement is nil until the run is first admitted.
	placement *placement.Placement
	decision  gate.Decision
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
	j := &job{reconciler: r, run: run.DeepCopy(), wl: wl, ledger: r.ledgers.open(client.ObjectKeyFromObject(run), run.UID)}
	if run.ResourceVersion == j.ledger.replacedVersion {
		return nil, wait(cacheLag)
	}
	var err error
	if stored := run.Annotations[v1alpha1.PlacementAnnotation]; stored != "" {
		if j.placement, err = placement.Decode(stored); err != nil {
			return nil, j.complain(err)
		}
	}
	if !j.ledger.current && j.placement != nil {
		if current, err := r.caughtUp(ctx, run.Namespace, run.UID, wl); !current {
			return nil, cmp.Or[error](err, wait(cacheLag))
		}
	}
	j.ledger.current = true
	if j.observation, err = r.observe(ctx, run.Namespace, run, j.ledger); err != nil {
		return nil, err
	}
	if err := j.addReservation(); err != nil {
		return nil, j.complain(err)
	}
	j.state.Placement, j.state.Stopping, j.state.Mode = j.placement, isStopping(run), j.mode()
	j.decision = gate.Decide(&j.state)
	switch j.state.Mode {
	case gate.Open:
		j.ledger.drained = false
	case gate.Draining:
		j.ledger.drained = !j.decision.Active
	case gate.Closed:
	}
	return j, nil
}

func (j *job) addReservation() error {
	if j.wl == nil {
		return nil
	}
	record, err := plan.RecordOf(j.wl.Spec.PodSets)
	if err != nil {
		return err
	}
	j.state.Record = *record
	for i := range j.wl.Spec.PodSets {
		podSet := &j.wl.Spec.PodSets[i]
		share := resourcehelper.PodRequests(&corev1.Pod{Spec: podSet.Template.Spec}, resourcehelper.PodResourcesOptions{})
		reservation := gate.Reservation{Name: string(podSet.Name), Share: plan.AmountsOf(share), Count: int64(podSet.Count)}
		if j.ledger.returnedFrom == j.wl.UID {
			reservation.Returned = j.ledger.returned[reservation.Name]
		}
		for _, reclaimed := range j.wl.Status.ReclaimablePods {
			if reclaimed.Name == podSet.Name {
				reservation.Returned = max(reservation.Returned, int64(reclaimed.Count))
			}
		}
		j.state.Reservations = append(j.state.Reservations, reservation)
	}
	return nil
}

func (j *job) mode() gate.Mode {
	switch {
	case !j.holdsQuota() || isEnding(j.run):
		return gate.Closed
	case j.eviction() == nil && j.wl.DeletionTimestamp == nil:
		if isPaused(j.run) {
			return gate.Closed
		}
		return gate.Open
	case j.endsOnEviction() && isStopping(j.run):
		return gate.Open
	case j.ledger.drained:
		return gate.Closed
	}
	return gate.Draining
}

// holdsQuota reports whether Kueue counts the quota that the run was placed on.
// It stops counting a deactivated Workload at once, whatever the status says.
func (j *job) holdsQuota() bool {
	if j.wl == nil || !j.isPlaced() || !workload.IsActive(j.wl) || workloadfinish.IsFinished(j.wl) {
		return false
	}
	eviction := j.eviction()
	return eviction == nil || !strings.HasPrefix(eviction.Reason, kueue.WorkloadDeactivated)
}

func (j *job) eviction() *metav1.Condition {
	if j.wl == nil || !meta.IsStatusConditionTrue(j.wl.Status.Conditions, kueue.WorkloadEvicted) {
		return nil
	}
	return meta.FindStatusCondition(j.wl.Status.Conditions, kueue.WorkloadEvicted)
}

func (j *job) isAdmitted() bool {
	return j.wl != nil && j.wl.Status.Admission != nil && workload.IsAdmitted(j.wl)
}

// isPlaced reports whether the stored placement is that of the present admission.
func (j *job) isPlaced() bool {
	return j.isAdmitted() && j.placement != nil && j.placement.Admission == j.admissionID()
}

func (j *job) admissionID() string {
	id := string(j.wl.UID)
	for _, assignment := range j.wl.Status.Admission.PodSetAssignments {
		id += "/" + strings.Join(flavorsOf(assignment), ",")
	}
	return id
}

func flavorsOf(assignment kueue.PodSetAssignment) []string {
	var flavors []string
	for flavor := range maps.Values(assignment.Flavors) {
		flavors = append(flavors, string(flavor))
	}
	slices.Sort(flavors)
	return slices.Compact(flavors)
}

func (j *job) Object() client.Object        { return j.run }
func (j *job) GVK() schema.GroupVersionKind { return runGVK }
func (j *job) IsTopLevel() bool             { return true }
func (j *job) Suspend()                     { j.run.Spec.Status = tektonv1.PipelineRunSpecStatusPending }

// IsSuspended is true too of a run whose placement is out of date, so that Kueue has it placed again.
func (j *job) IsSuspended() bool {
	return !isEnding(j.run) && (isPending(j.run) || isPaused(j.run) || (j.isAdmitted() && !j.isPlaced()))
}

// IsActive keeps an evicted run's quota while its pods run, and for its finally tasks if it is being cancelled.
func (j *job) IsActive() bool {
	return j.decision.Active || (j.holdsQuota() && j.endsOnEviction() && !isEnding(j.run))
}

// RestorePodSetsInfo has nothing to do: a pod template is written only as a run starts, and then cannot change.
func (j *job) RestorePodSetsInfo(context.Context, []podset.PodSetInfo) bool { return false }

// Finished waits for the pods, because Tekton calls a run done before they stop.
func (j *job) Finished(context.Context) (message string, success, finished bool) {
	result := j.run.Status.Result()
	return fmt.Sprint("The PipelineRun ended: ", result.Reason), result.Status == corev1.ConditionTrue, j.run.Status.Done() && !j.decision.Active
}

// PodSets reads the plan back from the Workload, so that nothing but a new Workload changes it.
func (j *job) PodSets(context.Context, client.Client) ([]kueue.PodSet, error) {
	if j.wl == nil {
		return j.planned, nil
	}
	return j.wl.Spec.DeepCopy().PodSets, nil
}

func (j *job) ReclaimablePods(context.Context, client.Client) ([]kueue.ReclaimablePod, error) {
	if j.placement == nil {
		return j.wl.Status.ReclaimablePods, nil
	}
	j.ledger.returned, j.ledger.returnedFrom = j.decision.Returned, j.wl.UID
	var reclaimable []kueue.ReclaimablePod
	for _, podSet := range j.wl.Spec.PodSets {
		if count := j.decision.Returned[string(podSet.Name)]; count > 0 {
			reclaimable = append(reclaimable, kueue.ReclaimablePod{Name: podSet.Name, Count: int32(count)})
		}
	}
	return reclaimable, nil
}

// PodsReady is true from the start: a pipeline's pods come and go, and are never all there at once.
func (j *job) PodsReady(context.Context, client.Client) bool { return j.isPlaced() && !isPaused(j.run) }

// CustomWorkloadConditions reports PodsReady. The framework's own reporting
// needs Kueue's scheduler cache, and costs a write for every run that waits.
func (j *job) CustomWorkloadConditions(wl *kueue.Workload) ([]metav1.Condition, bool) {
	var condition metav1.Condition
	switch reported := meta.IsStatusConditionTrue(wl.Status.Conditions, kueue.WorkloadPodsReady); {
	case !reported && j.PodsReady(context.Background(), nil) && !isEnding(j.run):
		condition = workload.CreatePodsReadyCondition(metav1.ConditionTrue, kueue.WorkloadStarted, "The PipelineRun has started", clock.RealClock{})
	case reported && !workload.HasQuotaReservation(wl):
		condition = workload.CreatePodsReadyCondition(metav1.ConditionFalse, kueue.WorkloadWaitForStart, "The PipelineRun is paused", clock.RealClock{})
	default:
		return nil, false
	}
	return []metav1.Condition{condition}, true
}
