package controller

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/metrics"
	"github.com/tekqueue/tekqueue/internal/view"
)

// A ledger remembers the writes for one run that the cache may not show yet.
// Losing it is safe: the next leader waits for its cache to catch up instead.
// Only the worker that has the run's key touches it.
type ledger struct {
	run types.UID
	// current means that every write that matters is in the cache or below.
	current bool

	view.Unseen
	// returned is the shares that went back, from the Workload returnedFrom.
	returned     map[string]int64
	returnedFrom types.UID
	// drained means that Kueue has been told that the evicted run has stopped.
	drained bool

	// replacedVersion is the resource version of the run before our last write.
	replacedVersion string
	createdWorkload time.Time
	// askAgain is when a resolver that failed may be asked again, after faults failures.
	askAgain time.Time
	faults   int
	said     map[string]bool
	// isNew holds until the run is first reported on.
	isNew bool
	// share is what the run adds to the gauges.
	share metrics.Share
}

type ledgers struct {
	mu    sync.Mutex
	byRun map[client.ObjectKey]*ledger
}

func (l *ledgers) open(key client.ObjectKey, run types.UID) *ledger {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byRun == nil {
		l.byRun = map[client.ObjectKey]*ledger{}
	}
	if old := l.byRun[key]; old == nil || old.run != run {
		old.withdraw()
		l.byRun[key] = &ledger{run: run, isNew: true, Unseen: view.Unseen{Started: map[types.UID]*corev1.Pod{}, Released: map[types.UID]bool{}}, said: map[string]bool{}}
	}
	return l.byRun[key]
}

func (l *ledgers) close(key client.ObjectKey) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byRun[key].withdraw()
	delete(l.byRun, key)
}

func (l *ledger) withdraw() {
	if l != nil {
		l.share.Replace(nil)
	}
}

// caughtUp reports whether the cache shows all that an earlier leader, or a
// write of unknown outcome, did to a run's pods and Workload.
func (r *reconciler) caughtUp(ctx context.Context, namespace string, run types.UID, wl *kueue.Workload) (bool, error) {
	var pods corev1.PodList
	if err := r.live.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabels{v1alpha1.RunUIDLabel: string(run)}); err != nil {
		return false, err
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		if view.IsGated(pod) || view.HasEnded(pod) || !view.PodSelector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		if seen := view.Cached[corev1.Pod](ctx, r.client, client.ObjectKeyFromObject(pod)); seen == nil || seen.UID != pod.UID || view.IsGated(seen) {
			return false, nil
		}
	}
	if wl == nil {
		return true, nil
	}
	var latest kueue.Workload
	err := r.live.Get(ctx, client.ObjectKeyFromObject(wl), &latest)
	return err == nil && latest.ResourceVersion == wl.ResourceVersion, client.IgnoreNotFound(err)
}
