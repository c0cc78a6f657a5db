package gate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tekqueue/tekqueue/internal/placement"
	"github.com/tekqueue/tekqueue/internal/plan"
)

// An entry is a cell joined with its part of the plan.
type entry struct {
	*Cell
	// task is an index into the record, or unplanned.
	task int
	// group is nil for a cell that the plan did not foresee.
	group *plan.Group
	// running lists its pods that use quota.
	running []*Pod
	// pod is the one that runs or is about to, if any.
	pod *Pod
}

const unplanned = -1

type decider struct {
	*State
	Decision
	entries []*entry
	// seen counts each task's cells.
	seen map[string]int
	// limit and used are by PodSet.
	limit, used map[string]plan.Amounts
	holders     map[volumeKey][]holder
	// occupants are the cells that run or have been given room.
	occupants []*entry
}

// Decide works out the next step for one run.
func Decide(state *State) Decision {
	d := &decider{State: state, seen: map[string]int{}, limit: map[string]plan.Amounts{}, used: map[string]plan.Amounts{}, holders: map[volumeKey][]holder{}}
	for _, r := range d.Reservations {
		d.limit[r.Name], d.used[r.Name] = plan.Amounts{}, plan.Amounts{}
		d.limit[r.Name].Add(d.counted(r.Share), r.Count-r.Returned)
	}
	d.join()
	for _, e := range d.entries {
		d.chargeRunning(e)
	}
	d.Used = make(map[string]plan.Amounts, len(d.used))
	for podSet, used := range d.used {
		d.Used[podSet] = maps.Clone(used)
	}
	for _, e := range d.entries {
		switch {
		case e.Done || e.pod != nil:
		case e.Held && (d.over(e.Task) || (d.Stopping && e.task != unplanned && !d.Record.Tasks[e.task].Finally)):
			d.Cancel = append(d.Cancel, e.Name)
		case !d.over(e.Task) && len(d.Reservations) > 0:
			d.consider(e)
		}
	}
	d.placeAssistants()
	d.giveBack()
	return d.Decision
}

// join lists the cells in the order that they are served: retries, then those
// whose timeout is running, then the held ones, each in the pipeline's order.
func (d *decider) join() {
	tasks := make(map[string]int, len(d.Record.Tasks))
	for i, task := range d.Record.Tasks {
		tasks[task.Name] = i
	}
	for i := range d.Cells {
		e := &entry{Cell: &d.Cells[i], task: unplanned}
		if index, planned := tasks[e.Task]; planned {
			e.task, e.group = index, d.Record.Tasks[index].GroupOf(e.Params)
		} else if d.Record.Unmetered {
			e.group = &plan.Group{PodSet: d.Reservations[0].Name}
		}
		d.entries = append(d.entries, e)
		d.seen[e.Task]++
	}
	rank := func(e *entry) int {
		switch {
		case len(e.Pods) > 0 && e.Pods[0].Phase != Gated:
			return 0
		case !e.Held:
			return 1
		}
		return 2
	}
	slices.SortFunc(d.entries, func(a, b *entry) int {
		// Shorter names first puts cell 9 before cell 10.
		return cmp.Or(rank(a)-rank(b), a.task-b.task, len(a.Name)-len(b.Name), cmp.Compare(a.Name, b.Name))
	})
}

// counted is the part of a pod's requests that the queue charges for.
func (d *decider) counted(requests plan.Amounts) plan.Amounts {
	counted := plan.Amounts{}
	if d.Record.Unmetered {
		return counted
	}
	maps.Copy(counted, requests)
	for _, name := range d.Record.Uncounted {
		delete(counted, name)
	}
	if d.Record.CountsPods {
		counted[corev1.ResourcePods] = 1
	}
	return counted
}

func (d *decider) chargeRunning(e *entry) {
	for i := range e.Pods {
		pod := &e.Pods[i]
		latest := i == len(e.Pods)-1
		if pod.Phase != Started || !d.stillCounts(e, pod, latest) {
			continue
		}
		d.Active, e.running = true, append(e.running, pod)
		if used := d.used[pod.PodSet]; used != nil {
			used.Add(d.counted(pod.Requests), 1)
		}
		if latest {
			e.pod = pod
			d.occupy(e)
		}
	}
}

// need is what a cell's next pod takes: what it really requests, once that is known.
func (d *decider) need(e *entry) plan.Amounts {
	if n := len(e.Pods); n > 0 {
		return d.counted(e.Pods[n-1].Requests)
	}
	return e.group.Requests
}

// consider gives room to an unfinished cell that has no running pod, if there is any.
func (d *decider) consider(e *entry) {
	waiting := e.waitingPod()
	if why := d.neverFits(e); why != "" {
		// Until a fan-out is complete, a new plan would miss some of its cells.
		if (e.Held || waiting != nil) && d.fannedOut(e.Task, d.seen[e.Task]) {
			d.Outgrown = cmp.Or(d.Outgrown, fmt.Sprintf("task %q %s", e.Task, why))
		}
		return
	}
	if d.Mode == Closed || (d.Mode == Draining && e.Held) {
		d.Idle++
		return
	}
	node, wait := d.findRoom(e, waiting)
	if wait != nothing {
		d.queueFor(e)
		if wait != briefly && (e.Held || waiting != nil) {
			d.noteWait(e.Task, wait)
		}
		d.Active = d.Active || wait == briefly
		return
	}
	d.used[e.group.PodSet].Add(d.need(e), 1)
	d.Active, e.pod = true, waiting
	d.occupy(e)
	if e.Held {
		d.Release = append(d.Release, Release{e.Name, e.group.Detached})
	} else if waiting != nil {
		d.Start = append(d.Start, Start{Pod: waiting.Name, PodSet: e.group.PodSet, Selector: e.group.Selector(), Node: node})
	}
}

func (d *decider) noteWait(task string, cause Cause) {
	for i := range d.Waits {
		if w := &d.Waits[i]; w.Task == task && w.Cause == cause {
			w.Cells++
			return
		}
	}
	d.Waits = append(d.Waits, Wait{task, cause, 1})
}

func (d *decider) neverFits(e *entry) string {
	if e.group == nil {
		return "has a cell that could not be foreseen when the run was planned"
	}
	if need, limit := d.need(e), d.limit[e.group.PodSet]; limit == nil || !need.Within(limit) || d.allReturned(e.group.PodSet) {
		return fmt.Sprintf("needs %s, and PodSet %s holds %s", need, e.group.PodSet, limit)
	}
	return ""
}

func (d *decider) allReturned(podSet string) bool {
	return slices.ContainsFunc(d.Reservations, func(r Reservation) bool { return r.Name == podSet && r.Returned >= r.Count })
}

// briefly is a wait for another pod to be bound or deleted, which is worth no event.
var nothing, briefly = Cause{}, Cause{For: "a moment"}

// findRoom returns what the cell waits for, or else the node that it must go on, if any.
func (d *decider) findRoom(e *entry, waiting *Pod) (node string, wait Cause) {
	podSet := e.group.PodSet
	if waiting != nil && !placement.Allows(waiting.Selector, waiting.Terms, d.labelsFor(e)) {
		return "", Cause{"nodes", fmt.Sprintf("nodes: its pod's node selector or affinity contradicts its flavor (%s). Look for a default that the cluster adds to pods",
			plan.Needs{Selector: d.labelsFor(e)})}
	}
	node, wait = d.volumesFor(e, waiting)
	if wait != nothing && wait != briefly {
		return "", wait
	}
	after := maps.Clone(d.used[podSet])
	if after.Add(d.need(e), 1); !after.Within(d.limit[podSet]) {
		return "", Cause{"room", fmt.Sprintf("room in PodSet %s, which the run's other tasks are using. It needs %s, and starts as they finish", podSet, d.need(e))}
	}
	if wait == nothing && waiting != nil {
		return d.clearAssistants(e, waiting, node)
	}
	return node, wait
}

// labelsFor is the labels of the nodes that a cell goes on.
func (d *decider) labelsFor(e *entry) map[string]string {
	var flavor map[string]string
	if podSet := d.Placement.PodSet(e.group.PodSet); podSet != nil {
		flavor = podSet.NodeSelector
	}
	return placement.MergeLabels(flavor, e.group.Selector())
}
