package controller

import (
	"cmp"
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"
	"sigs.k8s.io/kueue/pkg/workload"

	"github.com/tekqueue/tekqueue/internal/gate"
	"github.com/tekqueue/tekqueue/internal/slim"
	"github.com/tekqueue/tekqueue/internal/view"
)

// cacheLag is how long to give the cache after a sign that it is behind.
const cacheLag = 25 * time.Millisecond

// reconciler handles a run with its Workload, children and pods under one key,
// so that starting a pod and giving quota back never race.
type reconciler struct {
	Options
	// client reads slim objects from the cache, and live reads whole ones from the API server.
	client, live client.Client
	reader       view.Reader
	events       *recorder
	ledgers      ledgers
	templates    templateProbe
}

// A wait ends a reconcile early, without an error. Zero waits for an event.
type wait time.Duration

func (wait) Error() string { return "waiting" }

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var pause wait
	recheckIn, err := r.reconcile(ctx, request.NamespacedName)
	switch {
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err):
		return ctrl.Result{RequeueAfter: cacheLag}, nil
	case errors.As(err, &pause):
		return ctrl.Result{RequeueAfter: sooner(recheckIn, time.Duration(pause))}, nil
	case err != nil:
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: recheckIn}, nil
}

// sooner treats zero as never.
func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

func (r *reconciler) reconcile(ctx context.Context, key client.ObjectKey) (recheckIn time.Duration, err error) {
	run := view.Cached[slim.PipelineRun](ctx, r.client, key)
	wl, orphans, err := r.reader.Workloads(ctx, key, run)
	if err != nil {
		return 0, err
	}
	for _, orphan := range orphans {
		after, err := r.settleOrphan(ctx, key, orphan)
		if recheckIn = sooner(recheckIn, after); err != nil {
			return recheckIn, err
		}
	}
	if run == nil || run.DeletionTimestamp != nil || r.reader.RootOf(ctx, run) != run || view.IsSettled(run, wl) {
		r.ledgers.close(key)
		return recheckIn, nil
	}

	j, err := r.newJob(ctx, run, wl)
	if err != nil {
		return recheckIn, err
	}
	return sooner(recheckIn, j.decision.RecheckIn), j.advance(ctx)
}

// advance takes a run one step further.
func (j *job) advance(ctx context.Context) error {
	j.report()
	if j.OnHub() {
		if err := j.standInForTekton(ctx); err != nil {
			return err
		}
	}
	if j.IsHeld() {
		return nil
	}
	// One pod that cannot be patched must not keep the run from being evicted or finished.
	enforced := j.enforce(ctx)
	if err := j.keepPlanCurrent(ctx); err != nil {
		return cmp.Or(enforced, err)
	}
	return cmp.Or(enforced, j.runFramework(ctx))
}

// settleOrphan lets go of a deleted run's Workload once the run's pods have gone.
func (r *reconciler) settleOrphan(ctx context.Context, key client.ObjectKey, wl *kueue.Workload) (time.Duration, error) {
	if len(wl.Finalizers) == 0 {
		return 0, nil
	}
	owner := metav1.GetControllerOfNoCopy(wl).UID
	latest := metadataOf(view.RunGVK, key)
	if err := r.live.Get(ctx, key, latest); client.IgnoreNotFound(err) != nil {
		return 0, err
	}
	if _, queued := latest.Labels[kueueconstants.QueueLabel]; queued && latest.UID == owner && latest.DeletionTimestamp == nil {
		return cacheLag, nil
	}
	if current, err := r.caughtUp(ctx, key.Namespace, owner, nil); !current {
		return cacheLag, err
	}
	seen, err := r.reader.Family(ctx, key.Namespace, owner, nil, view.Unseen{})
	if err != nil {
		return 0, err
	}
	if decision := gate.Decide(&seen.State); decision.Active {
		return decision.RecheckIn, nil
	}
	return 0, workload.FinalizeOrphanedWorkload(ctx, r.client, clock.RealClock{}, wl.DeepCopy(), true)
}
