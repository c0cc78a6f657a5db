// Package gate decides which of a run's pods may start and how much of its
// quota can go back. It is a pure function of what has been observed.
package gate

import (
	"fmt"
	"strings"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/tekqueue/tekqueue/internal/placement"
	"github.com/tekqueue/tekqueue/internal/plan"
)

// Mode is how far the run may use its reservation.
type Mode int

// The modes.
const (
	// Closed starts nothing.
	Closed Mode = iota
	// Draining lets the tasks that have begun finish, retries included, since their timeouts are running.
	Draining
	// Open starts whatever fits.
	Open
)

// State is one run as the gate sees it.
type State struct {
	Now  time.Time
	Mode Mode
	// Record and Reservations are empty while the run has no Workload.
	Record       plan.Record
	Reservations []Reservation
	// Placement is set unless Mode is Closed.
	Placement *placement.Placement

	// Stopping means that the run was told to start no more tasks but finally.
	Stopping bool
	// Over holds the tasks that are skipped or whose child run has ended. The empty name is the run itself.
	Over map[string]bool
	// Listed is the number of cells that the run's status lists for each task.
	Listed map[string]int

	Cells      []Cell
	Assistants []Pod
}

// A Reservation is one PodSet of the Workload.
type Reservation struct {
	Name            string
	Share           plan.Amounts
	Count, Returned int64
}

// A Cell is a TaskRun. A started pod that has outlived its TaskRun is a done Cell of no task.
type Cell struct {
	Name, Task string
	Params     tektonv1.Params
	// Held means that the TaskRun is pending, so that its timeout has not begun.
	Held, Done bool
	DoneAt     time.Time
	// Pods are its attempts, the latest last.
	Pods []Pod
}

// Phase is how far a pod has come.
type Phase int

// The phases.
const (
	Gated Phase = iota
	Started
	Ended
)

// A Pod is a task's or an affinity assistant's.
type Pod struct {
	Name     string
	Phase    Phase
	Requests plan.Amounts
	// PodSet is set once it has started, and Node once it is bound.
	PodSet, Node string
	Selector     map[string]string
	Terms        []corev1.NodeSelectorTerm
	Claims       []string
	// Assistant is the affinity assistant that a task's pod must follow, or an assistant's own name.
	Assistant string
	// DeletedAt is when its grace period ends, if it is being deleted.
	DeletedAt time.Time
	// Ending means that it has already been told to end.
	Ending bool
}

// A Decision is what to do about a State.
type Decision struct {
	// Start lists pods to place and ungate, assistants first.
	Start []Start
	// Release lists held TaskRuns that have room now.
	Release []Release
	// Cancel lists held TaskRuns that a stopping run would otherwise wait for.
	Cancel []string
	// Dismiss lists assistants to delete, because they keep a volume on the wrong node.
	Dismiss []string
	// End lists pods whose task is over and whose sidecars have not stopped.
	End   []End
	Waits []Wait
	// Idle counts the cells that are ready and wait for the run to be admitted.
	Idle int
	// Used is, by PodSet, what the started pods request.
	Used map[string]plan.Amounts

	// Returned is, by PodSet, the shares that the run has no more use for. It never falls.
	Returned map[string]int64
	// Active means that the quota cannot go back yet.
	Active bool
	// Outgrown, if set, says why the reservation can never hold what is left of the run.
	Outgrown string
	// RecheckIn, if set, is when the decision changes by the clock alone.
	RecheckIn time.Duration
}

// A Start places one pod.
type Start struct {
	Pod, PodSet string
	// Selector is added to the flavor's labels.
	Selector map[string]string
	// Node, if set, is where a volume that the pod mounts is attached.
	Node string
	// Serves is, for an assistant, the pod that it is placed for.
	Serves string
}

// A Release lets Tekton make a TaskRun's pod.
type Release struct {
	Cell   string
	Detach bool
}

// An End stops what is left of a pod.
type End struct {
	Pod, Task string
	// Stuck is false for a failed attempt, whose sidecars Tekton does not try to stop.
	Stuck bool
}

// A Wait is a task that is ready and cannot start.
type Wait struct {
	Task string
	Cause
	Cells int
}

func (w Wait) String() string { return fmt.Sprintf("Task %q waits for %s", w.Task, w.For) }

// A Cause is what a task waits for. The zero Cause is nothing.
type Cause struct {
	// Kind is room, volume or nodes.
	Kind, For string
}

func (s *State) over(task string) bool {
	for !s.Over[task] && task != "" {
		task = task[:max(0, strings.LastIndexByte(task, '/'))]
	}
	return s.Over[task]
}

// Progress sums up the run for planning what is left of it.
func (s *State) Progress() map[string]plan.TaskProgress {
	progress, seen := map[string]plan.TaskProgress{}, map[string]int{}
	for i := range s.Cells {
		cell := &s.Cells[i]
		p := progress[cell.Task]
		if seen[cell.Task]++; !cell.Done {
			p.Cells = append(p.Cells, cell.Params)
		}
		if pod := cell.waitingPod(); pod != nil {
			if p.Largest == nil {
				p.Largest = plan.Amounts{}
			}
			p.Largest.Raise(pod.Requests)
		}
		progress[cell.Task] = p
	}
	for task, p := range progress {
		if s.fannedOut(task, seen[task]) {
			p.Done = p.Cells == nil
		} else {
			p.Cells = nil
		}
		progress[task] = p
	}
	for task := range s.Over {
		progress[task] = plan.TaskProgress{Done: true}
	}
	return progress
}

// fannedOut reports whether the cells seen are all that the task will have.
func (s *State) fannedOut(task string, seen int) bool {
	return s.Listed[task] > 0 && seen >= s.Listed[task]
}

func (c *Cell) waitingPod() *Pod {
	if n := len(c.Pods); n > 0 && !c.Done && c.Pods[n-1].Phase == Gated && c.Pods[n-1].DeletedAt.IsZero() {
		return &c.Pods[n-1]
	}
	return nil
}
