package plan

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	tektonconfig "github.com/tektoncd/pipeline/pkg/apis/config"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

const stepPrefix, sidecarPrefix = "step-", "sidecar-"

// podRequests predicts what a task's pod requests, less RuntimeClass overhead.
// It follows Tekton's pod builder and then the API server, in their order.
// Tekton's Merge functions are not called: they take each step through JSON
// and a strategic merge, which costs more than all the rest of a plan.
func podRequests(task *tektonv1.TaskSpec, overrides *tektonv1.PipelineTaskRunSpec, cluster *Cluster) corev1.ResourceList {
	steps := stepContainers(task, overrides)
	sidecars := sidecarContainers(task, overrides, cluster)
	spec := corev1.PodSpec{InitContainers: initContainers(task), Containers: steps}
	if cluster.Flags.EnableKubernetesSidecar {
		for i := range sidecars {
			sidecars[i].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		spec.InitContainers = append(spec.InitContainers, sidecars...)
	} else {
		spec.Containers = append(spec.Containers, sidecars...)
	}

	ranges := summarize(cluster.LimitRanges)
	perStep := ranges.stepRequests(len(steps))
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			c := &containers[i]
			if c.Resources.Size() == 0 {
				c.Resources = defaultResources(c.Name, cluster.Defaults.DefaultContainerResourceRequirements)
			}
			requests := overlay(ranges.defaultRequest, c.Resources.Limits, c.Resources.Requests)
			if strings.HasPrefix(c.Name, stepPrefix) {
				for name, quantity := range perStep {
					if own := c.Resources.Requests[name]; own.IsZero() {
						requests[name] = quantity
					}
				}
			}
			c.Resources = corev1.ResourceRequirements{Requests: requests}
		}
	}
	return resourcehelper.PodRequests(&corev1.Pod{Spec: spec}, resourcehelper.PodResourcesOptions{})
}

func stepContainers(task *tektonv1.TaskSpec, overrides *tektonv1.PipelineTaskRunSpec) []corev1.Container {
	containers := make([]corev1.Container, len(task.Steps))
	for i := range task.Steps {
		step := &task.Steps[i]
		resources := step.ComputeResources
		if task.StepTemplate != nil {
			resources = overlayResources(task.StepTemplate.ComputeResources, resources)
		}
		for _, override := range overrides.StepSpecs {
			if override.Name == step.Name {
				resources = overlayResources(resources, override.ComputeResources)
			}
		}
		if whole := overrides.ComputeResources; whole != nil && (whole.Requests != nil || whole.Limits != nil) {
			divided := whole.Requests
			if divided == nil && len(resources.Requests) == 0 {
				divided = whole.Limits
			}
			resources = corev1.ResourceRequirements{Requests: divide(divided, len(task.Steps)), Limits: whole.Limits}
		}
		name := step.Name
		if name == "" {
			name = fmt.Sprint("unnamed-", i)
		}
		containers[i] = corev1.Container{Name: stepPrefix + name, Resources: resources}
	}
	return containers
}

func sidecarContainers(task *tektonv1.TaskSpec, overrides *tektonv1.PipelineTaskRunSpec, cluster *Cluster) []corev1.Container {
	var containers []corev1.Container
	for i := range task.Sidecars {
		sidecar := &task.Sidecars[i]
		resources := sidecar.ComputeResources
		for _, override := range overrides.SidecarSpecs {
			if override.Name == sidecar.Name {
				resources = overlayResources(resources, override.ComputeResources)
			}
		}
		containers = append(containers, corev1.Container{Name: sidecarPrefix + sidecar.Name, Resources: resources})
	}
	if cluster.Flags.ResultExtractionMethod == tektonconfig.ResultExtractionMethodSidecarLogs && len(task.Results) > 0 {
		containers = append(containers, corev1.Container{Name: pipeline.ReservedResultsSidecarContainerName})
	}
	return containers
}

// initContainers are Tekton's own. A StepAction carries no resources, so it is
// not fetched, and is assumed to have a script.
func initContainers(task *tektonv1.TaskSpec) []corev1.Container {
	var scripts, workingDirs bool
	for i := range task.Steps {
		step := &task.Steps[i]
		dir := step.WorkingDir
		if task.StepTemplate != nil {
			dir = cmp.Or(dir, task.StepTemplate.WorkingDir)
		}
		scripts = scripts || step.Script != "" || step.Ref != nil
		workingDirs = workingDirs || (dir != "" && (!path.IsAbs(dir) || strings.HasPrefix(path.Clean(dir), "/workspace/")))
	}
	containers := []corev1.Container{{Name: "prepare"}}
	if scripts || slices.ContainsFunc(task.Sidecars, func(s tektonv1.Sidecar) bool { return s.Script != "" }) {
		containers = append(containers, corev1.Container{Name: "place-scripts"})
	}
	if workingDirs {
		containers = append(containers, corev1.Container{Name: "working-dir-initializer"})
	}
	return containers
}

// defaultResources applies default-container-resource-requirements: by name, then by prefix, then to all.
func defaultResources(container string, defaults map[string]corev1.ResourceRequirements) corev1.ResourceRequirements {
	if len(defaults) == 0 {
		return corev1.ResourceRequirements{}
	}
	if named := defaults[container]; named.Size() > 0 {
		return named
	}
	for _, key := range slices.Sorted(maps.Keys(defaults)) {
		prefix, isPrefix := strings.CutPrefix(key, "prefix-")
		if prefixed := defaults[key]; isPrefix && strings.HasPrefix(container, prefix+"-") && prefixed.Size() > 0 {
			return prefixed
		}
	}
	return defaults[tektonconfig.ResourceRequirementDefaultContainerKey]
}

// divide rounds down, as Tekton does.
func divide(list corev1.ResourceList, parts int) corev1.ResourceList {
	divided := make(corev1.ResourceList, len(list))
	for name, quantity := range list {
		if name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage {
			divided[name] = *resource.NewQuantity(quantity.Value()/int64(parts), quantity.Format)
		} else {
			divided[name] = *resource.NewMilliQuantity(quantity.MilliValue()/int64(parts), quantity.Format)
		}
	}
	return divided
}

func overlay(lists ...corev1.ResourceList) corev1.ResourceList {
	merged := corev1.ResourceList{}
	for _, list := range lists {
		maps.Copy(merged, list)
	}
	return merged
}

func overlayResources(base, over corev1.ResourceRequirements) corev1.ResourceRequirements {
	if base.Requests == nil && base.Limits == nil {
		return over
	}
	return corev1.ResourceRequirements{Requests: overlay(base.Requests, over.Requests), Limits: overlay(base.Limits, over.Limits)}
}
