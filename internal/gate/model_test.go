package gate_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/tekqueue/tekqueue/internal/gate"
	"github.com/tekqueue/tekqueue/internal/placement"
	"github.com/tekqueue/tekqueue/internal/plan"
	. "github.com/tekqueue/tekqueue/test/builder"
	"github.com/tekqueue/tekqueue/test/seeded"
)

// model plays Tekton, Kueue and the nodes around the gate, for one run.
type model struct {
	t     *rapid.T
	run   *RunBuilder
	queue *QueueBuilder
	plan  *plan.Plan
	state gate.State
	// original knows every cell, where a later plan knows only those that were left.
	original *plan.Plan
	// grown holds what the pods of edited Tasks request beyond the plan, in millicores.
	grown map[string]int64
	// reserved is false while Kueue has the quota. gone means that the Workload is to be replaced.
	reserved, gone bool
	faults         int
}

func (m *model) chance(oneIn int) bool { return rapid.IntRange(1, oneIn).Draw(m.t, "chance") == oneIn }

// replan stores the plan and reads it back, so the gate has nothing that a restart would lose.
func (m *model) replan() {
	var err error
	if m.plan, err = m.run.Plan(m.queue, func(in *plan.Input) { in.Progress = m.state.Progress() }); err != nil || len(m.plan.Obstacles) > 0 {
		m.t.Fatal(err, m.plan.Obstacles)
	}
	podSets, _ := m.plan.WorkloadPodSets()
	record, _ := plan.RecordOf(podSets)
	m.state.Record, m.state.Reservations, m.state.Placement, m.gone = *record, nil, &placement.Placement{}, false
	for _, set := range m.plan.PodSets {
		m.state.Reservations = append(m.state.Reservations, gate.Reservation{Name: set.Name, Share: set.Share, Count: int64(set.Count)})
	}
}

func (m *model) finished(task string) bool {
	return m.state.Over[task] || (m.state.Listed[task] > 0 && !slices.ContainsFunc(m.state.Cells, func(c gate.Cell) bool { return c.Task == task && !c.Done }))
}

// tekton makes the TaskRuns that are due, and the pods of those that are not held.
func (m *model) tekton() (ended bool) {
	spec := m.run.Spec.PipelineSpec
	unfinished := func(task tektonv1.PipelineTask) bool { return !m.finished(task.Name) }
	for i, task := range slices.Concat(spec.Tasks, spec.Finally) {
		early := slices.ContainsFunc(task.RunAfter, func(name string) bool { return !m.finished(name) }) || (i >= len(spec.Tasks) && slices.ContainsFunc(spec.Tasks, unfinished))
		if early || m.state.Over[task.Name] || m.state.Listed[task.Name] > 0 {
			continue
		}
		if m.chance(8) {
			m.state.Over[task.Name] = true
			continue
		}
		cells := []tektonv1.Params{nil}
		if task.IsMatrixed() {
			cells = task.Matrix.FanOut()
		}
		// The webhook that holds TaskRuns fails open.
		held := (m.state.Record.MayWait || m.state.Mode != gate.Open) && !m.chance(5)
		for n, cell := range cells {
			m.state.Cells = append(m.state.Cells, gate.Cell{Name: fmt.Sprint(task.Name, "-", n), Task: task.Name, Params: cell, Held: held})
		}
		m.state.Listed[task.Name] = len(cells)
	}
	for i := range m.state.Cells {
		if c := &m.state.Cells[i]; !c.Held && len(c.Pods) == 0 && !m.chance(3) {
			m.addPod(c)
		}
	}
	return !slices.ContainsFunc(slices.Concat(spec.Tasks, spec.Finally), unfinished)
}

func (m *model) group(c *gate.Cell) *plan.Group {
	i := slices.IndexFunc(m.original.Tasks, func(task plan.Task) bool { return task.Name == c.Task })
	return m.original.Tasks[i].GroupOf(c.Params)
}

func (m *model) addPod(c *gate.Cell) {
	requests := maps.Clone(m.group(c).Requests)
	requests["cpu"] = min(4000, requests["cpu"]+m.grown[c.Task])
	c.Pods = append(c.Pods, gate.Pod{Name: fmt.Sprint(c.Name, "-pod", len(c.Pods)), Requests: requests})
}

func (m *model) running() (cells []*gate.Cell) {
	for i := range m.state.Cells {
		if c := &m.state.Cells[i]; len(c.Pods) > 0 && c.Pods[len(c.Pods)-1].Phase == gate.Started {
			cells = append(cells, c)
		}
	}
	return cells
}

// nodes ends one pod. Its task may be retried, or may end before its sidecar does.
func (m *model) nodes() {
	running := m.running()
	if len(running) == 0 {
		return
	}
	c := rapid.SampledFrom(running).Draw(m.t, "ends")
	if !c.Done && m.chance(4) {
		c.Done = true
		return
	}
	c.Pods[len(c.Pods)-1].Phase = gate.Ended
	if !c.Done && len(c.Pods) < 3 && m.chance(4) {
		m.addPod(c)
	} else {
		c.Done = true
	}
}

// apply carries out a decision. A controller that dies midway does only part of it.
func (m *model) apply(d gate.Decision) {
	dies := m.faults > 0 && m.chance(6)
	if dies {
		m.faults--
	}
	for i := range m.state.Cells {
		c := &m.state.Cells[i]
		if dies && m.chance(2) {
			continue
		}
		c.Held = c.Held && !slices.ContainsFunc(d.Release, func(r gate.Release) bool { return r.Cell == c.Name })
		for j := range c.Pods {
			if k := slices.IndexFunc(d.Start, func(s gate.Start) bool { return s.Pod == c.Pods[j].Name }); k >= 0 {
				start := d.Start[k]
				if c.Pods[j].Phase != gate.Gated {
					m.t.Fatalf("%s was started twice", start.Pod)
				}
				if len(c.Params) > 0 && c.Params[0].Name == "arch" && start.Selector[corev1.LabelArchStable] != c.Params[0].Value.StringVal {
					m.t.Fatalf("%s with %v went to %v", start.Pod, c.Params, start.Selector)
				}
				fresh := fmt.Sprint(start.Selector[corev1.LabelArchStable], "-", rapid.IntRange(0, 3).Draw(m.t, "node"))
				c.Pods[j].Phase, c.Pods[j].PodSet, c.Pods[j].Node = gate.Started, start.PodSet, cmp.Or(start.Node, fresh)
			}
		}
	}
	if dies {
		return
	}
	for i := range m.state.Reservations {
		r := &m.state.Reservations[i]
		if d.Returned[r.Name] < r.Returned {
			m.t.Fatalf("PodSet %s took shares back", r.Name)
		}
		r.Returned = d.Returned[r.Name]
	}
	if d.Outgrown != "" && len(m.grown) == 0 {
		m.t.Fatalf("a run that is as planned outgrew its plan: %s", d.Outgrown)
	}
	if len(d.Waits) > 0 && !m.state.Record.MayWait && len(m.grown) == 0 && !slices.ContainsFunc(m.running(), func(c *gate.Cell) bool { return c.Done }) {
		m.t.Fatalf("a task waits although the plan said that none would: %v", d.Waits)
	}
	m.kueue(d)
}

func (m *model) kueue(d gate.Decision) {
	switch {
	case d.Outgrown != "" && m.state.Mode == gate.Open:
		m.state.Mode, m.gone = gate.Draining, true
	case m.state.Mode == gate.Open && m.faults > 0 && m.chance(6):
		m.faults--
		m.state.Mode, m.gone = gate.Draining, m.chance(3)
	case m.state.Mode == gate.Draining && !d.Active:
		m.state.Mode, m.reserved = gate.Closed, false
	case m.state.Mode == gate.Closed && !m.chance(3):
		if m.gone {
			m.replan()
		}
		m.state.Mode, m.reserved = gate.Open, true
	}
}

func (m *model) checkInvariants() {
	used, nodes, writers := map[string]plan.Amounts{}, map[string]bool{}, 0
	for _, r := range m.state.Reservations {
		used[r.Name] = plan.Amounts{}
	}
	for _, c := range m.running() {
		pod := c.Pods[len(c.Pods)-1]
		if !m.reserved {
			m.t.Fatalf("%s runs without quota", pod.Name)
		}
		used[pod.PodSet].Add(pod.Requests, 1)
		if volumes := m.group(c).Volumes; slices.Contains(volumes, plan.Volume{Name: "once", Sharing: plan.ShareNode}) {
			nodes[pod.Node] = true
		} else if len(volumes) > 0 {
			writers++
		}
	}
	for _, r := range m.state.Reservations {
		limit := plan.Amounts{}
		if limit.Add(r.Share, r.Count-r.Returned); !used[r.Name].Within(limit) {
			m.t.Fatalf("PodSet %s uses %s of %s", r.Name, used[r.Name], limit)
		}
	}
	if len(nodes) > 1 || writers > 1 {
		m.t.Fatalf("the ReadWriteOnce claim is on %v, and the ordered one has %d writers", nodes, writers)
	}
}

func TestEveryRunEndsWithinItsReservation(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		m := &model{t: t, run: RandomRun(t, true), queue: RandomQueue(t), faults: 6, grown: map[string]int64{}}
		m.state = gate.State{Over: map[string]bool{}, Listed: map[string]int{}}
		if m.chance(3) {
			m.grown[fmt.Sprint("t", rapid.IntRange(0, 3).Draw(t, "edited"))] = 1500
		}
		m.replan()
		m.original, m.state.Mode, m.reserved = m.plan, gate.Open, true
		for step := 0; !m.tekton() || len(m.running()) > 0; step++ {
			if step > 2000 {
				t.Fatalf("the run is stuck: %+v", gate.Decide(&m.state))
			}
			m.apply(gate.Decide(&m.state))
			m.checkInvariants()
			m.nodes()
		}
		final := gate.Decide(&m.state)
		for _, r := range m.state.Reservations {
			if final.Returned[r.Name] != r.Count || final.Active {
				t.Fatalf("the ended run keeps quota: %+v", final)
			}
		}
	})
}
