package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	tektonconfig "github.com/tektoncd/pipeline/pkg/apis/config"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
)

// A workspace is one of the run's bindings.
type workspace struct {
	// volume is the same for two workspaces that are bound to one claim.
	volume  string
	claim   bool
	sharing Sharing
	ordered bool
}

// A workspaceUse is what one task mounts.
type workspaceUse struct {
	volumes []Volume
	// assistant identifies the affinity assistant that Tekton ties the task to, if any.
	assistant string
	// assistantHolds lists the claims that the assistant keeps on its node.
	assistantHolds []Volume
}

func (p *planner) runWorkspaces() map[string]workspace {
	workspaces := map[string]workspace{}
	for _, binding := range p.Run.Spec.Workspaces {
		w := workspace{volume: binding.Name, ordered: slices.Contains(p.options.OrderedWorkspaces, binding.Name)}
		switch {
		case binding.VolumeClaimTemplate != nil:
			w.claim, w.sharing = true, sharingOf(binding.VolumeClaimTemplate.Spec.AccessModes)
		case binding.PersistentVolumeClaim != nil:
			w.volume, w.claim, w.sharing = p.Pipeline.Params.String(binding.PersistentVolumeClaim.ClaimName), true, ShareNode
			for _, claim := range p.Cluster.Claims {
				if claim.Name == w.volume {
					w.sharing = sharingOf(claim.Spec.AccessModes)
				}
			}
		}
		workspaces[binding.Name] = w
	}
	for _, name := range p.options.OrderedWorkspaces {
		if _, bound := workspaces[name]; !bound {
			p.warn("workspace %q is listed as ordered, but the run does not bind it", name)
		}
	}
	return workspaces
}

// sharingOf is empty for a claim that any number of nodes can mount.
func sharingOf(modes []corev1.PersistentVolumeAccessMode) Sharing {
	switch {
	case slices.Contains(modes, corev1.ReadWriteOncePod):
		return ShareNobody
	case slices.Contains(modes, corev1.ReadWriteMany), slices.Equal(modes, []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany}):
		return ""
	default:
		return ShareNode
	}
}

func childWorkspaces(l level, task PipelineTask) map[string]workspace {
	workspaces := map[string]workspace{}
	for _, binding := range task.Workspaces {
		if w, bound := l.workspaces[cmp.Or(binding.Workspace, binding.Name)]; bound {
			workspaces[binding.Name] = w
		}
	}
	return workspaces
}

func (p *planner) workspaceUse(l level, task PipelineTask) *workspaceUse {
	use := &workspaceUse{}
	for _, binding := range mounts(l, task) {
		name := cmp.Or(binding.Workspace, binding.Name)
		w := l.workspaces[name]
		if w.ordered {
			readOnly := slices.ContainsFunc(task.Spec.Workspaces, func(d tektonv1.WorkspaceDeclaration) bool { return d.Name == binding.Name && d.ReadOnly })
			turn := Volume{w.volume, ShareNobody}
			if readOnly {
				turn.Sharing = ShareReaders
			}
			use.volumes = append(use.volumes, turn)
		}
		if w.claim {
			use.volumes = append(use.volumes, w.exclusive()...)
			use.assistant, use.assistantHolds = l.prefix+name, w.exclusive()
		}
	}
	switch p.Cluster.Flags.Coschedule {
	case tektonconfig.CoscheduleDisabled:
		use.assistant, use.assistantHolds = "", nil
	case tektonconfig.CoschedulePipelineRuns, tektonconfig.CoscheduleIsolatePipelineRun:
		use.assistant, use.assistantHolds = l.prefix+"*", nil
		for _, name := range slices.Sorted(maps.Keys(l.workspaces)) {
			use.assistantHolds = append(use.assistantHolds, l.workspaces[name].exclusive()...)
		}
	}
	return use
}

func (w workspace) exclusive() []Volume {
	if w.sharing == "" {
		return nil
	}
	return []Volume{{w.volume, w.sharing}}
}

// mounts adds the workspaces that Tekton propagates to an inline task whose steps refer to them.
func mounts(l level, task PipelineTask) []tektonv1.WorkspacePipelineTaskBinding {
	bindings := task.Workspaces
	if task.TaskSpec == nil {
		return bindings
	}
	for _, name := range slices.Sorted(maps.Keys(l.workspaces)) {
		bound := slices.ContainsFunc(bindings, func(b tektonv1.WorkspacePipelineTaskBinding) bool { return b.Name == name })
		if !bound && refersTo(task.Spec, "$(workspaces."+name+".") {
			bindings = append(slices.Clip(bindings), tektonv1.WorkspacePipelineTaskBinding{Name: name})
		}
	}
	return bindings
}

func refersTo(task *tektonv1.TaskSpec, variable string) bool {
	has := func(script, dir string, command, args []string, env []corev1.EnvVar) bool {
		texts := slices.Concat([]string{script, dir}, command, args)
		for _, e := range env {
			texts = append(texts, e.Value)
		}
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, variable) })
	}
	t := task.StepTemplate
	return (t != nil && has("", t.WorkingDir, t.Command, t.Args, t.Env)) ||
		slices.ContainsFunc(task.Steps, func(s tektonv1.Step) bool { return has(s.Script, s.WorkingDir, s.Command, s.Args, s.Env) }) ||
		slices.ContainsFunc(task.Sidecars, func(s tektonv1.Sidecar) bool { return has(s.Script, s.WorkingDir, s.Command, s.Args, s.Env) })
}
