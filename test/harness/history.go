package harness

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

// A Change is one version of a pod, run or Workload. All kinds share one etcd,
// so their revisions put them in the exact order that they happened.
type Change struct {
	Revision int64
	Object   client.Object
	Deleted  bool
}

type history struct {
	mu      sync.Mutex
	changes []Change
}

// record follows a namespace from a revision on, until ctx ends.
func (h *history) record(ctx context.Context, namespace, since string) {
	for _, list := range []client.ObjectList{&corev1.PodList{}, &kueue.WorkloadList{}, &tektonv1.PipelineRunList{}} {
		watcher := Must(watchtools.NewRetryWatcherWithContext(ctx, since, &cache.ListWatch{
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return Client.Watch(ctx, list, &client.ListOptions{Namespace: namespace, Raw: &options})
			},
		}))
		go func() {
			for event := range watcher.ResultChan() {
				if object, ok := event.Object.(client.Object); ok {
					h.mu.Lock()
					h.changes = append(h.changes, Change{revisionOf(object), object, event.Type == watch.Deleted})
					h.mu.Unlock()
				}
			}
		}()
	}
}

func revisionOf(object client.Object) int64 {
	revision, _ := strconv.ParseInt(object.GetResourceVersion(), 10, 64)
	return revision
}

// Changes returns everything that has happened in the namespace, in order.
func (h *history) Changes() []Change {
	h.mu.Lock()
	defer h.mu.Unlock()
	slices.SortStableFunc(h.changes, func(a, b Change) int { return cmp.Compare(a.Revision, b.Revision) })
	return slices.Clone(h.changes)
}

// A Life is one pod's, as it last was.
type Life struct {
	*corev1.Pod
	// Ungated and Ended are revisions, or zero.
	Ungated, Ended int64
}

// Task is empty for an affinity assistant.
func (l Life) Task() string { return l.Labels["tekton.dev/pipelineTask"] }

// Running reports whether the pod is on a node and has not ended.
func (l Life) Running() bool { return l.Ended == 0 && l.Status.Phase == corev1.PodRunning }

// Pool is the pool of the node that the pod was bound to, or empty.
func (l Life) Pool() string { return l.Spec.NodeName[:max(0, len(l.Spec.NodeName)-2)] }

// Lives are pods in the order that they were created.
type Lives []Life

// Pods returns every pod that the namespace has had.
func (h *history) Pods() Lives {
	var lives Lives
	index := map[string]int{}
	for _, change := range h.Changes() {
		pod, isPod := change.Object.(*corev1.Pod)
		if !isPod {
			continue
		}
		if _, seen := index[string(pod.UID)]; !seen {
			index[string(pod.UID)], lives = len(lives), append(lives, Life{})
		}
		life := &lives[index[string(pod.UID)]]
		if life.Pod = pod; life.Ungated == 0 && len(pod.Spec.SchedulingGates) == 0 {
			life.Ungated = change.Revision
		}
		if life.Ended == 0 && (change.Deleted || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed) {
			life.Ended = change.Revision
		}
	}
	return lives
}

// Where filters.
func (ls Lives) Where(keep func(Life) bool) Lives {
	return slices.DeleteFunc(slices.Clone(ls), func(l Life) bool { return !keep(l) })
}

// Of keeps a run's pods, or those of some of its tasks.
func (ls Lives) Of(run string, tasks ...string) Lives {
	return ls.Where(func(l Life) bool {
		return l.Labels["tekton.dev/pipelineRun"] == run && (tasks == nil || slices.Contains(tasks, l.Task()))
	})
}

// Started keeps the pods whose gate was lifted.
func (ls Lives) Started() Lives { return ls.Where(func(l Life) bool { return l.Ungated > 0 }) }

// Placements lists "task@pool" for each pod that was bound.
func (ls Lives) Placements() []string {
	var placements []string
	for _, l := range ls {
		if l.Spec.NodeName != "" {
			placements = append(placements, cmp.Or(l.Task(), "assistant")+"@"+l.Pool())
		}
	}
	return placements
}

// At keeps the pods that were started and had not ended at a revision.
func (ls Lives) At(revision int64) Lives {
	return ls.Started().Where(func(l Life) bool { return l.Ungated <= revision && (l.Ended == 0 || l.Ended > revision) })
}

// MostAtOnce is the most pods that overlapped.
func (ls Lives) MostAtOnce() int {
	most := 0
	for _, l := range ls.Started() {
		most = max(most, len(ls.At(l.Ungated)))
	}
	return most
}
