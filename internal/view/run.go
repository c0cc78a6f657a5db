// Package view puts together what is known of one run: its Workload, placement,
// children and pods. The controller and tekqueue status both see runs through it.
package view

import (
	"context"
	"maps"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/kueue/pkg/workload"
	workloadfinish "sigs.k8s.io/kueue/pkg/workload/finish"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/gate"
	"github.com/tekqueue/tekqueue/internal/placement"
	"github.com/tekqueue/tekqueue/internal/plan"
	"github.com/tekqueue/tekqueue/internal/slim"
)

// A Run is a run that has a Workload of its own, or is to have one.
type Run struct {
	*slim.PipelineRun
	Family
	// Workload is nil while there is none.
	Workload *kueue.Workload
	// Placement is nil until the run is first admitted.
	Placement *placement.Placement
}

// Run gathers a run's view. The Workload may be nil.
func (r Reader) Run(ctx context.Context, run *slim.PipelineRun, wl *kueue.Workload, unseen Unseen) (v Run, err error) {
	v = Run{PipelineRun: run, Workload: wl}
	if stored := run.Annotations[v1alpha1.PlacementAnnotation]; stored != "" {
		if v.Placement, err = placement.Decode(stored); err != nil {
			return v, err
		}
	}
	if v.Family, err = r.Family(ctx, run.Namespace, run.UID, run, unseen); err != nil {
		return v, err
	}
	v.State.Placement, v.State.Stopping, v.State.Mode = v.Placement, v.IsStopping(), v.mode()
	err = v.addReservation()
	return v, err
}

func (r *Run) mode() gate.Mode {
	switch {
	case !r.HoldsQuota() || r.IsEnding():
		return gate.Closed
	case r.Eviction() != nil || r.Workload.DeletionTimestamp != nil:
		return gate.Draining
	case r.IsPaused():
		return gate.Closed
	}
	return gate.Open
}

// IsPending reports a run that has not been started.
func (r *Run) IsPending() bool { return r.Spec.Status == tektonv1.PipelineRunSpecStatusPending }

// IsHeld reports a run that its author keeps out of the queue.
func (r *Run) IsHeld() bool { return r.IsPending() && r.Annotations[v1alpha1.HeldAnnotation] != "" }

// IsPaused reports a started run that has been told to wait for admission.
func (r *Run) IsPaused() bool { return r.Annotations[v1alpha1.PausedAnnotation] != "" }

// IsStopping reports a run that is to start nothing more but its finally tasks.
func (r *Run) IsStopping() bool {
	return r.Spec.Status == tektonv1.PipelineRunSpecStatusStoppedRunFinally || r.Spec.Status == tektonv1.PipelineRunSpecStatusCancelledRunFinally
}

// IsEnding reports a run that will start no more pods.
func (r *Run) IsEnding() bool {
	return r.Status.Done() || r.Spec.Status == tektonv1.PipelineRunSpecStatusCancelled
}

// OnHub reports a run that MultiKueue sends to another cluster.
func (r *Run) OnHub() bool { return r.Spec.ManagedBy == kueue.MultiKueueControllerName }

// OnWorker reports a run that came with its Workload, as those from a hub do.
func (r *Run) OnWorker() bool { return prebuiltName(r.PipelineRun) != "" }

func (r *Run) addReservation() error {
	if r.Workload == nil {
		return nil
	}
	record, err := plan.RecordOf(r.Workload.Spec.PodSets)
	if err != nil {
		return err
	}
	r.State.Record = *record
	for i := range r.Workload.Spec.PodSets {
		podSet := &r.Workload.Spec.PodSets[i]
		share := resourcehelper.PodRequests(&corev1.Pod{Spec: podSet.Template.Spec}, resourcehelper.PodResourcesOptions{})
		reservation := gate.Reservation{Name: string(podSet.Name), Share: plan.AmountsOf(share), Count: int64(podSet.Count)}
		for _, reclaimed := range r.Workload.Status.ReclaimablePods {
			if reclaimed.Name == podSet.Name {
				reservation.Returned = int64(reclaimed.Count)
			}
		}
		r.State.Reservations = append(r.State.Reservations, reservation)
	}
	return nil
}

// HoldsQuota reports whether Kueue counts the quota that the run was placed on.
// It stops counting a deactivated Workload at once, whatever the status says.
func (r *Run) HoldsQuota() bool {
	if r.Workload == nil || !r.IsPlaced() || !workload.IsActive(r.Workload) || workloadfinish.IsFinished(r.Workload) {
		return false
	}
	eviction := r.Eviction()
	return eviction == nil || !strings.HasPrefix(eviction.Reason, kueue.WorkloadDeactivated)
}

// Eviction is the Evicted condition, if it is true.
func (r *Run) Eviction() *metav1.Condition {
	if r.Workload == nil || !meta.IsStatusConditionTrue(r.Workload.Status.Conditions, kueue.WorkloadEvicted) {
		return nil
	}
	return meta.FindStatusCondition(r.Workload.Status.Conditions, kueue.WorkloadEvicted)
}

// IsAdmitted reports whether Kueue has admitted the Workload.
func (r *Run) IsAdmitted() bool {
	return r.Workload != nil && r.Workload.Status.Admission != nil && workload.IsAdmitted(r.Workload)
}

// IsPlaced reports whether the stored placement is that of the present admission.
func (r *Run) IsPlaced() bool {
	return r.IsAdmitted() && r.Placement != nil && r.Placement.Admission == r.AdmissionID()
}

// AdmissionID identifies the Workload and its flavors.
func (r *Run) AdmissionID() string {
	id := string(r.Workload.UID)
	for _, assignment := range r.Workload.Status.Admission.PodSetAssignments {
		id += "/" + strings.Join(FlavorsOf(assignment), ",")
	}
	return id
}

// FlavorsOf lists the flavors of one PodSet.
func FlavorsOf(assignment kueue.PodSetAssignment) []string {
	var flavors []string
	for flavor := range maps.Values(assignment.Flavors) {
		flavors = append(flavors, string(flavor))
	}
	slices.Sort(flavors)
	return slices.Compact(flavors)
}
