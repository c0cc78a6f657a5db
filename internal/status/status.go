// Package status says what state a run is in and why it is not running. It does no I/O.
package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/gate"
	"github.com/tekqueue/tekqueue/internal/plan"
	"github.com/tekqueue/tekqueue/internal/view"
)

// State is where a run is in its life.
type State string

// The states.
const (
	Held      State = "held"
	Resolving State = "resolving"
	Queued    State = "queued"
	Running   State = "running"
	Paused    State = "paused"
	Done      State = "done"
)

// A Report describes one run.
type Report struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	State     State  `json:"state"`
	Queue     string `json:"queue"`
	Priority  int32  `json:"priority"`
	// WaitSeconds runs from the run's creation to its start, its end or now, whichever is first.
	WaitSeconds int64    `json:"waitSeconds"`
	Flavors     []string `json:"flavors,omitempty"`
	Reason      string   `json:"reason"`
	PodSets     []PodSet `json:"podSets,omitempty"`
	// Cause is set while Kueue has said why the Workload waits. It stays the same when only the figures change.
	Cause string `json:"-"`
}

// A PodSet is one part of a run's reservation.
type PodSet struct {
	Name    string                                                `json:"name"`
	Flavors map[corev1.ResourceName]kueue.ResourceFlavorReference `json:"flavors,omitempty"`
	// Wanted is what a run that has no quota asks for, and Reserved what one that has still holds.
	Wanted   corev1.ResourceList `json:"wanted,omitempty"`
	Reserved corev1.ResourceList `json:"reserved,omitempty"`
	InUse    corev1.ResourceList `json:"inUse,omitempty"`
	Returned corev1.ResourceList `json:"returned,omitempty"`
}

// Of describes a run.
func Of(run *view.Run, decision gate.Decision) Report {
	waited := run.State.Now
	if since := cmp.Or(run.Status.StartTime, run.Status.CompletionTime); since != nil {
		waited = since.Time
	}
	r := Report{
		Namespace: run.Namespace, Name: run.Name, Queue: run.Labels[kueueconstants.QueueLabel],
		WaitSeconds: max(0, int64(waited.Sub(run.CreationTimestamp.Time)/time.Second)), PodSets: podSets(run, decision),
	}
	if run.Workload != nil && run.Workload.Spec.Priority != nil {
		r.Priority = *run.Workload.Spec.Priority
	}
	if run.Placement != nil {
		for _, podSet := range run.Placement.PodSets {
			r.Flavors = append(r.Flavors, podSet.Flavors...)
		}
		r.Flavors = slices.Compact(slices.Sorted(slices.Values(r.Flavors)))
	}
	r.explain(run, decision)
	return r
}

func (r *Report) explain(run *view.Run, decision gate.Decision) {
	switch {
	case run.Status.Done():
		r.State, r.Reason = Done, "It ended: "+run.Status.Result().Reason
		if decision.Active {
			r.Reason += ". Its quota goes back when its last pod stops"
		}
	case run.IsHeld():
		r.State, r.Reason = Held, "It was submitted pending, and joins the queue when its spec.status is cleared"
	case run.IsPaused():
		r.State, r.Reason = Paused, "Paused: "+strings.TrimSuffix(run.Annotations[v1alpha1.PausedAnnotation], ".")
		if decision.Active {
			r.Reason += ". Its running tasks are finishing"
		} else if waiting := InQueue(run.Workload); waiting.Cause != "" {
			r.Reason, r.Cause = r.Reason+". "+waiting.Text, waiting.Cause
		}
	case run.Workload == nil:
		r.State, r.Reason = Resolving, "It has not been sized yet"
	case run.IsPending():
		waiting := InQueue(run.Workload)
		r.State, r.Reason, r.Cause = Queued, waiting.Text, waiting.Cause
	default:
		r.State, r.Reason = Running, "It is running"
		if run.OnHub() && run.Workload.Status.ClusterName != nil {
			r.Reason += " on cluster " + *run.Workload.Status.ClusterName
		}
		if len(decision.Waits) > 0 {
			r.Reason = decision.Waits[0].String()
		}
		if more := len(decision.Waits) - 1; more > 0 {
			r.Reason += fmt.Sprintf(" (and %d more wait)", more)
		}
	}
}

func podSets(run *view.Run, decision gate.Decision) []PodSet {
	var described []PodSet
	for i, reservation := range run.State.Reservations {
		shares := func(count int64) corev1.ResourceList {
			total := plan.Amounts{}
			if count > 0 {
				total.Add(reservation.Share, count)
			}
			return total.List()
		}
		left := reservation.Count - reservation.Returned
		podSet := PodSet{Name: reservation.Name, Returned: shares(reservation.Returned), InUse: decision.Used[reservation.Name].List()}
		switch admission := run.Workload.Status.Admission; {
		case run.Status.Done() && !decision.Active:
			podSet.Returned = shares(reservation.Count)
		case admission == nil || i >= len(admission.PodSetAssignments):
			podSet.Wanted = shares(left)
		default:
			podSet.Flavors, podSet.Reserved = admission.PodSetAssignments[i].Flavors, shares(left)
		}
		described = append(described, podSet)
	}
	return described
}
