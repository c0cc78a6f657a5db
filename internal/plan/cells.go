package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/utils/ptr"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/params"
	"github.com/tekqueue/tekqueue/internal/placement"
)

// A unit is a Group on its way to a PodSet.
type unit struct {
	Group
	task  int
	name  string
	needs Needs
	// setArch is the architecture of its PodSet, which a shared volume can decide.
	setArch string
	// devices names the extended resources that its PodSet is for.
	devices []corev1.ResourceName
	// archParam is the param that gave its architecture, if one did.
	archParam string
}

// taskShape is what all the cells of a task have in common.
type taskShape struct {
	PipelineTask
	name     string
	template *pod.Template
	requests Amounts
	// archParams are the params that may give an architecture, by precedence.
	archParams []string
	// keys are all the params that bear on which nodes a cell needs.
	keys []string
}

// addCells adds one unit for each set of values that the task's keys take.
func (p *planner) addCells(l level, task PipelineTask, index int) error {
	record := &p.Tasks[index]
	shape := p.shapeOf(l, task, record.Name)
	cells, each := p.Progress[record.Name].Cells, 1
	var common tektonv1.Params
	if cells == nil {
		cells = []tektonv1.Params{nil}
		common = l.Params.Params(slices.DeleteFunc(slices.Clone(task.Params), func(p tektonv1.Param) bool { return !slices.Contains(shape.keys, p.Name) }))
		if task.IsMatrixed() {
			matrix, open := expandMatrix(task.Matrix, l.Params)
			var err error
			if cells, each, err = fanOut(matrix, shape.keys, MaxCells-p.cells); err != nil {
				return err
			}
			if record.Open = open; open {
				p.MayWait = true
				p.warn("the matrix of task %q is not known until it runs: counting %d cells, and any more go in waves", record.Name, len(cells)*each)
			}
		}
	}
	p.cells += len(cells) * each

	first, byValues, foreseen := len(p.units), map[string]*unit{}, true
	for _, cell := range cells {
		cell = append(cell[:len(cell):len(cell)], common...)
		values := keyValues(shape.keys, cell)
		id := strings.Join(values, "\x00")
		if byValues[id] == nil {
			u, err := p.unitOf(shape, cell)
			if err != nil {
				return err
			}
			u.task, u.Values, byValues[id] = index, values, u
			p.units = append(p.units, u)
			foreseen = foreseen && params.KnownText(id)
		}
		byValues[id].Count += each
	}
	switch {
	case !foreseen:
		p.MayWait, p.Provisional, record.Keys = true, true, shape.keys
		p.warn("the nodes for task %q depend on a value that is not known yet: the run will requeue once it is", record.Name)
	case len(byValues) == 1:
		p.units[first].Values = nil
	default:
		record.Keys = shape.keys
	}
	return nil
}

func (p *planner) shapeOf(l level, task PipelineTask, name string) *taskShape {
	// A child run inherits the run's template, but none of its taskRunSpecs.
	overrides := &tektonv1.PipelineTaskRunSpec{}
	for i, spec := range p.Run.Spec.TaskRunSpecs {
		if l.prefix == "" && spec.PipelineTaskName == task.Name {
			overrides = &p.Run.Spec.TaskRunSpecs[i]
		}
	}
	shape := &taskShape{
		PipelineTask: task, name: name, archParams: p.archParams(task),
		template: pod.MergePodTemplateWithDefault(overrides.PodTemplate.DeepCopy(), p.runTemplate()),
		requests: AmountsOf(podRequests(task.Spec, overrides, &p.Cluster)),
	}
	shape.keys = slices.Clone(shape.archParams)
	note := func(text string) string {
		shape.keys = append(shape.keys, params.Names(text)...)
		return text
	}
	needsOf(shape.template, note)
	note(ptr.Deref(shape.template.RuntimeClassName, ""))
	slices.Sort(shape.keys)
	shape.keys = slices.Compact(shape.keys)

	p.sidecars = p.sidecars || len(task.Spec.Sidecars) > 0
	p.timeout = p.timeout || task.Timeout != nil || overrides.Timeout != nil
	return shape
}

func (p *planner) archParams(task PipelineTask) []string {
	if p.options.ArchParam == v1alpha1.NoArchParam {
		return nil
	}
	var names []string
	if p.options.ArchParam != "" {
		names = append(names, p.options.ArchParam)
	}
	for _, configured := range p.Config.ArchParams {
		for _, param := range task.Matrix.GetAllParams() {
			if strings.EqualFold(param.Name, configured) && !slices.Contains(names, param.Name) {
				names = append(names, param.Name)
			}
		}
	}
	return names
}

func (p *planner) unitOf(shape *taskShape, cell tektonv1.Params) (*unit, error) {
	scope := params.NewScope(shape.Spec.Params, cell, nil)
	u := &unit{name: shape.name, Group: Group{Requests: maps.Clone(shape.requests)}, needs: needsOf(shape.template, scope.String)}
	if name := scope.String(ptr.Deref(shape.template.RuntimeClassName, "")); name != "" {
		p.applyRuntimeClass(u, name)
	}
	u.Requests.Raise(p.Progress[shape.name].Largest)
	if err := cmp.Or(scope.Err(), u.Requests.checkRange()); err != nil {
		return nil, fmt.Errorf("asks for too much: %w", err)
	}
	for _, name := range p.Uncounted {
		delete(u.Requests, name)
	}
	u.devices = slices.DeleteFunc(u.Requests.Names(), isStandard)
	if p.CountsPods {
		u.Requests[corev1.ResourcePods] = 1
	}

	if label := u.needs.requiredArch(); label != "" {
		if arch := ParseArch(label); arch != "" && arch != label {
			p.warn("task %q selects the architecture %q, which nodes spell %q", shape.name, label, arch)
		}
		u.Arch, u.setArch, u.needs = label, cmp.Or(ParseArch(label), label), u.needs.on(label)
		return u, nil
	}
	for _, name := range shape.archParams {
		value, _ := scope.Lookup(name)
		if arch := ParseArch(value.StringVal); arch != "" {
			u.Arch, u.setArch, u.needs, u.archParam = arch, arch, u.needs.on(arch), name
			break
		}
	}
	return u, nil
}

func (p *planner) applyRuntimeClass(u *unit, name string) {
	i := slices.IndexFunc(p.Cluster.RuntimeClasses, func(c nodev1.RuntimeClass) bool { return c.Name == name })
	if i < 0 {
		p.warn("RuntimeClass %q was not found, so its overhead is not counted", name)
		return
	}
	class := p.Cluster.RuntimeClasses[i]
	if class.Overhead != nil {
		u.Requests.Add(AmountsOf(class.Overhead.PodFixed), 1)
	}
	if class.Scheduling != nil {
		u.needs = u.needs.selecting(class.Scheduling.NodeSelector)
		u.needs.Tolerations = placement.MergeTolerations(u.needs.Tolerations, class.Scheduling.Tolerations)
	}
}

// applyDefaultArch keeps cells that name no architecture off the exotic pools.
// It is not forced on a cell that could then run nowhere.
func (p *planner) applyDefaultArch() {
	arch, queue := p.Config.DefaultArch, p.Queue
	if !slices.Contains(queue.archs(), arch) && !slices.ContainsFunc(p.units, func(u *unit) bool { return u.Arch == arch }) {
		return
	}
	label := map[string]string{corev1.LabelArchStable: arch}
	for _, u := range p.units {
		if u.Arch != "" || !u.needs.allows(label) {
			continue
		}
		// What decides is the kind of node, not its size: a pod that is too large stays on its architecture.
		kind := Amounts{}
		for _, name := range u.devices {
			kind[name] = 1
		}
		if needs := u.needs.on(arch); queue.canPlace(needs, kind) || !queue.canPlace(u.needs, kind) {
			u.Arch, u.setArch, u.needs = arch, arch, needs
		}
	}
}

func (p *planner) runTemplate() *pod.Template {
	template := p.Run.Spec.TaskRunTemplate.PodTemplate
	if fallback := p.Cluster.Defaults.DefaultPodTemplate; fallback != nil {
		template = pod.MergePodTemplateWithDefault(template.DeepCopy(), fallback)
	}
	return cmp.Or(template, &pod.Template{})
}

// runNeeds is what the run as a whole asks of its nodes.
func (p *planner) runNeeds() Needs {
	return needsOf(p.runTemplate(), func(text string) string { return text })
}
