package gate

import (
	"github.com/tekqueue/tekqueue/internal/plan"
)

// giveBack returns the shares beyond the peak of what is left of the run.
func (d *decider) giveBack() {
	d.Returned = make(map[string]int64, len(d.Reservations))
	if d.Placement == nil {
		// The run has yet to start, as most have, so all of it is left.
		return
	}
	left, graph := d.left(), d.Record.Graph()
	for _, r := range d.Reservations {
		keep := r.Count
		// A corrected plan is on its way when the run has outgrown this one.
		if !d.Record.Unmetered && r.Name != plan.RunPodSet && d.Outgrown == "" {
			need, _ := left[r.Name].Peak(graph)
			need.Raise(d.used[r.Name])
			need.Raise(d.Record.Floors[r.Name])
			// Cells that request nothing still need the flavor.
			keep = max(plan.SharesFor(need, d.counted(r.Share)), min(1, int64(len(left[r.Name]))))
		}
		d.Returned[r.Name] = max(r.Returned, r.Count-keep)
	}
}

// left is, by PodSet, the load of every cell that runs or may yet run.
func (d *decider) left() map[string]plan.Load {
	left := map[string]plan.Load{}
	add := func(podSet string, task int, requests plan.Amounts, cells int) {
		if left[podSet] == nil {
			left[podSet] = plan.Load{}
		}
		left[podSet].Add(task, requests, cells)
	}
	made := map[*plan.Group]int{}
	for _, e := range d.entries {
		if e.task == unplanned || e.group == nil {
			continue
		}
		made[e.group]++
		if len(e.running) > 0 || (!e.Done && !d.over(e.Task)) {
			add(e.group.PodSet, e.task, d.need(e), 1)
		}
	}
	for i := range d.Record.Tasks {
		task := &d.Record.Tasks[i]
		if d.over(task.Name) || (task.Open && d.fannedOut(task.Name, d.seen[task.Name])) {
			continue
		}
		for j := range task.Groups {
			if group := &task.Groups[j]; group.Count > made[group] {
				add(group.PodSet, i, group.Requests, group.Count-made[group])
			}
		}
	}
	return left
}
