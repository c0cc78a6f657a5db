package plan

import (
	"fmt"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
)

// A level is the run itself or one of its child runs.
type level struct {
	*Pipeline
	// prefix is empty for the run, and ends in a slash for a child.
	prefix string
	// after lists the tasks that the whole level waits for.
	after      []int
	finally    bool
	workspaces map[string]workspace
}

// addTasks flattens the pipeline and its children into one graph.
func (p *planner) addTasks() error {
	if p.Pipeline.Unsized != "" {
		p.warn("the run is not sized: %s", p.Pipeline.Unsized)
	}
	if _, err := p.addLevel(level{Pipeline: p.Pipeline, workspaces: p.runWorkspaces()}); err != nil {
		return err
	}
	if cycle := p.Graph().Cycle(); cycle != nil {
		var names []string
		for _, i := range append(cycle, cycle[0]) {
			names = append(names, fmt.Sprintf("%q", p.Tasks[i].Name))
		}
		return fmt.Errorf("tasks wait for each other: %s", strings.Join(names, " after "))
	}
	return nil
}

// addLevel returns the indexes of the level's own tasks.
func (p *planner) addLevel(l level) ([]int, error) {
	all := slices.Concat(l.Tasks, l.Finally)
	first, indexes := len(p.Tasks), make(map[string]int, len(all))
	own := make([]int, len(all))
	for i, task := range all {
		if _, taken := indexes[task.Name]; taken {
			return nil, fmt.Errorf("two tasks are named %q", l.prefix+task.Name)
		}
		indexes[task.Name], own[i] = first+i, first+i
		p.Tasks = append(p.Tasks, Task{Name: l.prefix + task.Name, Finally: l.finally || i >= len(l.Tasks)})
	}
	followed := make([]bool, len(l.Tasks))
	for i, task := range l.Tasks {
		for _, name := range task.Deps() {
			before, found := indexes[name]
			if !found || before >= first+len(l.Tasks) {
				return nil, fmt.Errorf("task %q depends on %q, which is not among the pipeline's tasks", l.prefix+task.Name, name)
			}
			p.Tasks[first+i].After, followed[before-first] = append(p.Tasks[first+i].After, before), true
		}
	}
	// To follow the last tasks is to follow them all.
	last := slices.DeleteFunc(slices.Clone(own[:len(l.Tasks)]), func(i int) bool { return followed[i-first] })
	for i, task := range all {
		index := first + i
		if i >= len(l.Tasks) {
			p.Tasks[index].After = last
		}
		if len(p.Tasks[index].After) == 0 {
			p.Tasks[index].After = l.after
		}
		if err := p.addTask(l, task, index); err != nil {
			return nil, err
		}
	}
	return own, l.Params.Err()
}

func (p *planner) addTask(l level, task PipelineTask, index int) error {
	name := p.Tasks[index].Name
	switch {
	case p.Progress[name].Done:
	case task.Child != nil:
		// The task itself has no cells, and ends when its child's tasks have.
		children, err := p.addLevel(level{task.Child, name + "/", p.Tasks[index].After, p.Tasks[index].Finally, childWorkspaces(l, task)})
		p.Tasks[index].After = slices.Concat(p.Tasks[index].After, children)
		return err
	case task.Spec != nil || task.Unsized != "":
		if task.Spec == nil {
			p.warn("task %q is not sized: %s", name, task.Unsized)
			p.MayWait, task.Spec = true, &tektonv1.TaskSpec{}
		}
		if err := p.addCells(l, task, index); err != nil {
			return fmt.Errorf("task %q %w", name, err)
		}
		p.uses[index] = p.workspaceUse(l, task)
	default:
		p.warn("task %q is a custom task: any pods that it makes are neither counted nor placed", name)
	}
	return nil
}
