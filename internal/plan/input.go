package plan

import (
	tektonconfig "github.com/tektoncd/pipeline/pkg/apis/config"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/params"
)

// Limits past which a run is refused.
const (
	// MaxTasks counts the tasks of child pipelines too.
	MaxTasks = 2000
	// MaxCells is enough for 1,000 matrices of Tekton's default maximum, 256.
	MaxCells = 300_000
	// MaxNesting is the depth of child pipelines.
	MaxNesting = 8
	// DefaultMaxPodSets is what Kueue v0.19 accepts in a Workload.
	DefaultMaxPodSets = 18
)

// DefaultWidth is the number of items assumed in an array that a result will supply.
const DefaultWidth = 4

// Input is everything that a plan depends on.
type Input struct {
	Run *tektonv1.PipelineRun
	// Pipeline is not read under declared sizing.
	Pipeline *Pipeline
	Config   v1alpha1.Configuration
	Cluster  Cluster
	// Queue is nil when it is not known. It is then assumed to cover everything.
	Queue *Queue

	// Progress is set when a started run is planned again, for what it has left.
	Progress map[string]TaskProgress
	// Pins lists, by PodSet, the flavors that a started run is tied to.
	Pins map[string][]string
}

// A Pipeline has its references resolved.
type Pipeline struct {
	Annotations    map[string]string
	Params         *params.Scope
	Tasks, Finally []PipelineTask
	// Unsized says why its tasks are not known.
	Unsized string
}

// A PipelineTask makes pods if it has a Spec, and a child run if it has a Child.
type PipelineTask struct {
	*tektonv1.PipelineTask
	Spec  *tektonv1.TaskSpec
	Child *Pipeline
	// Unsized says why a task that makes pods has no Spec.
	Unsized string
}

// Cluster holds the settings that shape a pod, beyond its task.
type Cluster struct {
	Defaults       tektonconfig.Defaults
	Flags          tektonconfig.FeatureFlags
	LimitRanges    []corev1.LimitRange
	RuntimeClasses []nodev1.RuntimeClass
	// Claims are the existing volumes that the run's workspaces name.
	Claims []corev1.PersistentVolumeClaim
	// MaxPodSets is what Kueue accepts in a Workload. Zero means DefaultMaxPodSets.
	MaxPodSets int
	// NodeArchs lists the architectures of the nodes. It is empty when none is known.
	NodeArchs []string
}

// TaskProgress is what has been seen of one task of a started run.
type TaskProgress struct {
	// Done means that the task will make no more pods.
	Done bool
	// Cells holds the params of each unfinished cell, once Tekton has made them all.
	Cells []tektonv1.Params
	// Largest is the most that a waiting pod of the task really requests.
	Largest Amounts
}
