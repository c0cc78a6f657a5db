package gate_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/tekqueue/tekqueue/internal/gate"
	"github.com/tekqueue/tekqueue/internal/placement"
	"github.com/tekqueue/tekqueue/internal/plan"
	. "github.com/tekqueue/tekqueue/test/builder"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func stateOf(tb testing.TB, run *RunBuilder, queue *QueueBuilder, cells ...gate.Cell) *gate.State {
	tb.Helper()
	p, err := run.Plan(queue)
	NewWithT(tb).Expect(err).NotTo(HaveOccurred())
	state := &gate.State{Now: now, Mode: gate.Open, Record: p.Record, Placement: &placement.Placement{}, Cells: cells, Listed: map[string]int{}}
	for _, set := range p.PodSets {
		state.Reservations = append(state.Reservations, gate.Reservation{Name: set.Name, Share: set.Share, Count: int64(set.Count)})
		state.Placement.PodSets = append(state.Placement.PodSets, placement.PodSet{Name: set.Name, NodeSelector: Pairs("pool=" + set.Name)})
	}
	for _, c := range cells {
		state.Listed[c.Task]++
	}
	return state
}

// cell is named <task>-<n>, and has a pod of the given millicores in each phase.
func cell(name string, cpu int64, phases ...gate.Phase) gate.Cell {
	task, _, _ := strings.Cut(name, "-")
	c := gate.Cell{Name: name, Task: task, Held: phases == nil}
	for i, phase := range phases {
		c.Pods = append(c.Pods, gate.Pod{Name: name + strings.Repeat("r", i), Phase: phase, PodSet: "main", Requests: plan.Amounts{"cpu": cpu}})
	}
	return c
}

func done(c gate.Cell, ago time.Duration) gate.Cell {
	c.Done, c.DoneAt = true, now.Add(-ago)
	return c
}

func summary(d gate.Decision) string {
	var parts []string
	add := func(when bool, words ...any) {
		if when {
			parts = append(parts, fmt.Sprint(words...))
		}
	}
	for _, s := range d.Start {
		add(true, "start ", s.Pod)
	}
	for _, r := range d.Release {
		add(true, "release ", r.Cell)
	}
	for _, w := range d.Waits {
		add(true, w.Task, " waits for ", strings.Fields(w.For)[0])
	}
	add(d.Cancel != nil, "cancel ", d.Cancel)
	add(d.Dismiss != nil, "dismiss ", d.Dismiss)
	add(d.End != nil, "end ", d.End)
	add(d.Returned["main"] > 0, "return ", d.Returned["main"])
	add(d.Outgrown != "", "outgrown")
	add(!d.Active, "idle")
	add(d.RecheckIn > 0, "recheck in ", d.RecheckIn)
	return strings.Join(parts, ", ")
}

func TestDecide(t *testing.T) {
	const gated, started, ended = gate.Gated, gate.Started, gate.Ended
	// Four shares of one CPU: two cells of a, then b, then finally f.
	run := Run("r", Task("a", "cpu=2").Over("n", "1", "2", "3"), Task("b", "cpu=1").After("a")).Finally(Task("f", "cpu=1"))
	over := func(name string) gate.Cell { return done(cell(name, 2000, ended), 0) }
	mode := func(m gate.Mode) func(*gate.State) { return func(s *gate.State) { s.Mode = m } }
	for name, c := range map[string]struct {
		cells  []gate.Cell
		adjust func(*gate.State)
		want   string
	}{
		"starts what fits, in order":      {[]gate.Cell{cell("a-10", 2000, gated), cell("a-9", 2000, gated), cell("a-0", 2000, gated)}, nil, "start a-0, start a-9, a waits for room"},
		"goes by what a pod really asks":  {[]gate.Cell{cell("a-0", 3000, started), cell("a-1", 2000, gated)}, nil, "a waits for room"},
		"a released TaskRun keeps a room": {[]gate.Cell{cell("a-0", 0), cell("a-1", 0), {Name: "a-2", Task: "a"}}, nil, "release a-0, a waits for room"},
		"a retry goes first":              {[]gate.Cell{cell("a-0", 2000, started), cell("a-1", 2000, gated), cell("a-2", 2000, ended, gated)}, nil, "start a-2r, a waits for room"},
		"room is kept between attempts":   {[]gate.Cell{cell("a-0", 2000, started), cell("a-1", 2000, ended), cell("a-2", 0)}, nil, "a waits for room"},
		"returns as the matrix thins":     {[]gate.Cell{over("a-0"), over("a-1"), cell("a-2", 2000, started)}, nil, "return 2"},
		"keeps cells not yet seen":        {[]gate.Cell{over("a-0")}, nil, "idle"},
		"keeps room for finally":          {nil, func(s *gate.State) { s.Over = map[string]bool{"a": true, "b": true} }, "return 3, idle"},
		"never takes shares back":         {[]gate.Cell{cell("a-0", 2000, gated), cell("a-1", 2000, gated)}, func(s *gate.State) { s.Reservations[0].Returned = 2 }, "start a-0, a waits for room, return 2"},
		"a pod that can never fit":        {[]gate.Cell{cell("a-0", 5000, gated)}, nil, "outgrown, idle"},
		"a task that was not planned":     {[]gate.Cell{cell("new-0", 1, gated)}, nil, "outgrown, idle"},
		"closed starts nothing":           {[]gate.Cell{cell("a-0", 2000, gated), cell("a-1", 0)}, mode(gate.Closed), "idle"},
		"draining starts no held task":    {[]gate.Cell{cell("a-0", 2000, ended, gated), cell("a-1", 0)}, mode(gate.Draining), "start a-0r"},
		"a stop cancels all but finally":  {[]gate.Cell{cell("a-0", 0), cell("f-0", 0)}, func(s *gate.State) { s.Stopping = true }, "release f-0, cancel [a-0]"},
		"a contradicting pod waits":       {[]gate.Cell{cell("a-0", 2000, gated)}, func(s *gate.State) { s.Cells[0].Pods[0].Selector = Pairs("pool=other") }, "a waits for nodes:, idle"},

		"a sidecar holds its quota": {[]gate.Cell{over("a-0"), over("a-1"), done(cell("a-2", 2000, started), 10*time.Second)}, nil, "return 2, recheck in 50s"},
		"and is ended in the end":   {[]gate.Cell{over("a-0"), over("a-1"), done(cell("a-2", 2000, started), 70*time.Second)}, nil, "end [{a-2 a true}], return 2"},
		"and then written off": {
			[]gate.Cell{over("a-0"), over("a-1"), done(cell("a-2", 2000, started), 130*time.Second)}, func(s *gate.State) { s.Cells[2].Pods[0].Ending = true }, "return 3, idle",
		},
		"a failed attempt's sidecar is ended at once": {[]gate.Cell{cell("a-0", 2000, started, gated), cell("a-1", 2000, started)}, nil, "a waits for room, end [{a-0 a false}]"},
		"a deleted pod counts through its grace": {
			[]gate.Cell{done(cell("-stray", 2000, started), 0)}, func(s *gate.State) { s.Cells[0].Pods[0].DeletedAt = now }, "recheck in 1m0s",
		},
	} {
		t.Run(name, func(t *testing.T) {
			state := stateOf(t, run, Queue("anywhere", "cpu=4"), c.cells...)
			if c.adjust != nil {
				c.adjust(state)
			}
			NewWithT(t).Expect(summary(gate.Decide(state))).To(Equal(c.want))
		})
	}
}

func TestAssistants(t *testing.T) {
	run := Run("r", Task("a", "cpu=1").Over("arch", "amd64", "arm64").Mounts("src")).Volume("src", corev1.ReadWriteOnce)
	on := func(arch, assistant string, phase gate.Phase) gate.Cell {
		c := cell("a-"+arch, 1000, phase)
		c.Params = Resolver("", "arch="+arch).Params
		c.Pods[0].PodSet, c.Pods[0].Assistant, c.Pods[0].Claims = arch, assistant, []string{"claim"}
		return c
	}
	for name, c := range map[string]struct {
		assistant gate.Phase
		cells     []gate.Cell
		want      string
	}{
		"stays gated with nobody to serve":       {gate.Gated, nil, "idle"},
		"is placed ahead of its task":            {gate.Gated, []gate.Cell{on("amd64", "helper", gate.Gated)}, "start helper-0, start a-amd64"},
		"is placed for a task that came first":   {gate.Gated, []gate.Cell{on("amd64", "helper", gate.Started)}, "start helper-0"},
		"stays while its tasks use the volume":   {gate.Started, []gate.Cell{on("amd64", "helper", gate.Started), on("arm64", "", gate.Gated)}, "a waits for volume"},
		"goes when another node needs it":        {gate.Started, []gate.Cell{on("arm64", "", gate.Gated)}, "dismiss [helper-0]"},
		"moves for a task that could not be cut": {gate.Started, []gate.Cell{on("arm64", "helper", gate.Gated)}, "dismiss [helper-0]"},
	} {
		t.Run(name, func(t *testing.T) {
			state := stateOf(t, run, Queue("anywhere", "cpu=4"), c.cells...)
			state.Assistants = []gate.Pod{{Name: "helper-0", Assistant: "helper", Phase: c.assistant, PodSet: "amd64", Claims: []string{"claim"}}}
			NewWithT(t).Expect(summary(gate.Decide(state))).To(Equal(c.want))
		})
	}
}

func BenchmarkDecide(b *testing.B) {
	for _, tasks := range []int{10, 100, 1000} {
		var cells []gate.Cell
		for i := range tasks / 2 {
			cells = append(cells, done(cell(fmt.Sprint("t", i, "-0"), 500, gate.Ended), 0))
		}
		state := stateOf(b, Ladder(tasks, 1), nil, cells...)
		b.Run(fmt.Sprint("tasks=", tasks), func(b *testing.B) {
			for b.Loop() {
				gate.Decide(state)
			}
		})
	}
}
