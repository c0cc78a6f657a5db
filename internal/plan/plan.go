// Package plan works out what a PipelineRun needs from Kueue: each cell's pod,
// the PodSets that they form, and the most that each PodSet uses at one time.
// It does no I/O.
package plan

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/params"
	"github.com/tekqueue/tekqueue/internal/placement"
)

// Names of the PodSets that are not an architecture.
const (
	MainPodSet = "main"
	RunPodSet  = "run"
)

// A Plan is a run's request to Kueue, and how it came about.
type Plan struct {
	Record
	PodSets  []*PodSet
	Warnings []string
	// Obstacles say why the queue can never admit the run as things stand.
	Obstacles []string
	// Withhold means that Kueue would admit the run, onto nodes that do not exist.
	Withhold bool

	priorityClass string
	ranges        limitRanges
}

// A PodSet is cells that get their quota from the same flavors.
type PodSet struct {
	Name  string
	Needs Needs
	// Peak is the most that its cells could use at one time.
	Peak Amounts
	// PeakTasks lists the tasks that make up each resource's peak, by index.
	PeakTasks map[corev1.ResourceName][]int
	// Total is what it asks for: Peak, cut to fit the queue or raised to a declared amount.
	Total Amounts
	// Count shares add up to no less than Total.
	Count int32
	Share Amounts

	arch  string
	units []*unit
	// least is the smallest Total that lets every cell run.
	least Amounts
}

// planner holds a plan in the making.
type planner struct {
	Input
	Plan
	options v1alpha1.RunOptions
	units   []*unit
	cells   int
	// uses holds each task's workspaces, by the task's index.
	uses              map[int]*workspaceUse
	sidecars, timeout bool
}

// Build plans a run. An error means that the run cannot be planned as it is written.
func Build(in Input) (*Plan, error) {
	p := &planner{Input: in, uses: map[int]*workspaceUse{}}
	p.Record = Record{Version: recordVersion, Queue: in.Queue.Fingerprint(), Pinned: in.Pins != nil}
	annotations := in.Run.Annotations
	if in.Pipeline != nil {
		// Tekton copies a Pipeline's annotations to the run when it starts.
		annotations = placement.MergeLabels(in.Pipeline.Annotations, annotations)
	}
	options, errs := v1alpha1.ParseRunOptions(annotations)
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	p.options = options
	declared := AmountsOf(options.Declared)
	if err := declared.checkRange(); err != nil {
		return nil, fmt.Errorf("the run declares %w", err)
	}
	if in.Config.Sizing == v1alpha1.SizingDeclared {
		p.planDeclared(declared)
	} else if err := p.planDerived(declared); err != nil {
		return nil, err
	}
	p.Obstacles = append(p.Obstacles, p.Queue.obstacles(p.PodSets, reserved)...)
	return &p.Plan, nil
}

func (p *planner) planDeclared(declared Amounts) {
	declared[v1alpha1.RunCountResource] = 1
	p.Unmetered = true
	p.PodSets = []*PodSet{{Name: MainPodSet, Needs: p.runNeeds(), Total: declared, Share: declared, Count: 1}}
	p.pin(p.PodSets)
}

func (p *planner) planDerived(declared Amounts) error {
	p.ranges, p.CountsPods = summarize(p.Cluster.LimitRanges), p.Queue.covers(corev1.ResourcePods)
	for _, name := range append(slices.Clone(standardResources), v1alpha1.RunCountResource) {
		if !p.Queue.covers(name) {
			p.Uncounted = append(p.Uncounted, name)
			delete(declared, name)
		}
	}
	if class := p.runTemplate().PriorityClassName; class != nil && params.KnownText(*class) {
		p.priorityClass = *class
	}
	if err := p.addTasks(); err != nil {
		return err
	}
	p.applyDefaultArch()
	p.tieByVolume()
	if err := p.formPodSets(declared); err != nil {
		return err
	}
	p.detachFromAssistants()
	p.checkNodeArchs()
	for _, u := range p.units {
		p.Tasks[u.task].Groups = append(p.Tasks[u.task].Groups, u.Group)
	}
	// A sidecar's quota outlasts its task, briefly unless it is stuck.
	p.MayWait = p.MayWait || (p.sidecars && p.timeout)
	return nil
}

func (p *planner) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.Warnings, text) {
		p.Warnings = append(p.Warnings, text)
	}
}
