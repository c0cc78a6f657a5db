package view

import (
	"context"
	"errors"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	workloadfinish "sigs.k8s.io/kueue/pkg/workload/finish"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/intake"
	"github.com/tekqueue/tekqueue/internal/slim"
)

// IsSettled reports a run that has ended and given everything back. The Workload may be nil.
func IsSettled(run *slim.PipelineRun, wl *kueue.Workload) bool {
	return run.Status.Done() && (wl == nil || (workloadfinish.IsFinished(wl) && len(wl.Finalizers) == 0))
}

// settledRoot is the run that pays for this one, if that is settled. Run may be nil.
func (r Reader) settledRoot(ctx context.Context, run *slim.PipelineRun) *slim.PipelineRun {
	root := r.RootOf(ctx, run)
	if root == nil || !root.Status.Done() {
		return nil
	}
	if wl, _, err := r.packedWorkloads(ctx, client.ObjectKeyFromObject(root), root); err != nil || !IsSettled(root, wl) {
		return nil
	}
	return root
}

// isSpent reports a TaskRun or an ended pod of a settled run. Nothing reads
// these again, and in a cluster that keeps its history they are most of what there is.
func (r Reader) isSpent(ctx context.Context, object client.Object) bool {
	named := func(name string) *slim.PipelineRun {
		return Cached[slim.PipelineRun](ctx, r, client.ObjectKey{Namespace: object.GetNamespace(), Name: name})
	}
	switch object := object.(type) {
	case *slim.TaskRun:
		if owner := intake.Parent(object.OwnerReferences); owner != nil {
			run := named(owner.Name)
			return run != nil && run.UID == owner.UID && r.settledRoot(ctx, run) != nil
		}
	case *corev1.Pod:
		if HasEnded(object) {
			root, payer := r.settledRoot(ctx, named(object.Labels[pipeline.PipelineRunLabelKey])), object.Labels[v1alpha1.RunUIDLabel]
			return root != nil && (payer == "" || payer == string(root.UID))
		}
	}
	return false
}

// withoutSpent shows spent objects as deleted, so that not even a starting cache holds them.
func (r Reader) withoutSpent(ctx context.Context, events watch.Interface) watch.Interface {
	passed := make(chan watch.Event)
	// Unlike watch.Filter, this leaves no goroutine behind when it is stopped with an event in hand.
	proxy := watch.NewProxyWatcher(passed)
	go func() {
		defer close(passed)
		defer events.Stop()
		for {
			select {
			case <-proxy.StopChan():
				return
			case event, open := <-events.ResultChan():
				if !open {
					return
				}
				if object, isObject := event.Object.(client.Object); isObject && r.isSpent(ctx, object) {
					event.Type = watch.Deleted
				}
				select {
				case passed <- event:
				case <-proxy.StopChan():
				}
			}
		}
	}()
	return proxy
}

// forgetAsRunsSettle drops what became spent while it was cached. It works on every replica, leader or not.
func (f *filler) forgetAsRunsSettle(ctx context.Context) error {
	changed := func(item any) {
		if object, isObject := item.(client.Object); isObject {
			if err := f.forget(ctx, object); err != nil && ctx.Err() == nil {
				ctrl.Log.Error(err, "Dropping a settled run's objects from the cache")
			}
		}
	}
	for _, s := range []*source{runSource, workloadSource} {
		informer, err := f.cache.GetInformer(ctx, s.object)
		if err != nil {
			return err
		}
		if _, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(_, now any) { changed(now) }, DeleteFunc: changed}); err != nil {
			return err
		}
	}
	return nil
}

func (f *filler) forget(ctx context.Context, changed client.Object) (err error) {
	r := Reader{f.cache}
	for _, request := range r.RootsOf(ctx, changed) {
		root := r.settledRoot(ctx, Cached[slim.PipelineRun](ctx, r, request.NamespacedName))
		if root == nil {
			continue
		}
		var family Family
		family, err = r.Family(ctx, root.Namespace, root.UID, root, Unseen{})
		for _, taskRun := range family.TaskRuns {
			err = errors.Join(err, f.stores[taskRunSource].Delete(taskRun))
		}
		for _, pod := range family.Pods {
			if HasEnded(pod) {
				err = errors.Join(err, f.stores[podSource].Delete(pod))
			}
		}
	}
	return err
}
