// Package controller adapts PipelineRuns to Kueue's job framework, and carries
// out the gate's decisions.
package controller

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/config"
	"github.com/tekqueue/tekqueue/internal/resolve"
	"github.com/tekqueue/tekqueue/internal/slim"
	"github.com/tekqueue/tekqueue/internal/view"
)

// +kubebuilder:rbac:groups=tekton.dev,resources=pipelineruns;taskruns,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=tekton.dev,resources=pipelineruns/status,verbs=patch
// +kubebuilder:rbac:groups=tekton.dev,resources=pipelineruns/finalizers,verbs=update
// +kubebuilder:rbac:groups=tekton.dev,resources=pipelines;tasks,verbs=get
// +kubebuilder:rbac:groups=resolution.tekton.dev,resources=resolutionrequests,verbs=get;list;watch;create;delete
// +kubebuilder:rbac:groups=kueue.x-k8s.io,resources=workloads,verbs=get;list;watch;create;update;patch;delete
// +kubebuilder:rbac:groups=kueue.x-k8s.io,resources=workloads/status,verbs=update;patch
// +kubebuilder:rbac:groups=kueue.x-k8s.io,resources=localqueues;clusterqueues;cohorts;resourceflavors;workloadpriorityclasses,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;patch;delete
// +kubebuilder:rbac:groups="",resources=limitranges;nodes,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims,verbs=get
// +kubebuilder:rbac:groups=node.k8s.io,resources=runtimeclasses,verbs=list;watch
// +kubebuilder:rbac:groups=scheduling.k8s.io,resources=priorityclasses,verbs=list;watch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,resourceNames=workloads.kueue.x-k8s.io,verbs=get
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations,verbs=list;watch
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations,resourceNames=tekqueue;before-kueue.tekqueue.dev,verbs=get;update
// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create

// workers is well above the number of cores, since a worker mostly waits for the API server.
const workers = 16

// Options configure the controller.
type Options struct {
	Config *config.Watcher
	// MaxPodSets is what the cluster's Kueue accepts in a Workload.
	MaxPodSets      int
	TektonNamespace string
}

// Setup adds the controller to a manager that was made with view.NewScheme and view.NewCache.
func Setup(mgr ctrl.Manager, options Options) error {
	live, err := resolve.NewClient(mgr.GetConfig(), client.Options{HTTPClient: mgr.GetHTTPClient(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return err
	}
	r := &reconciler{
		Options: options,
		client:  client.WithFieldOwner(mgr.GetClient(), v1alpha1.FieldManager),
		live:    client.WithFieldOwner(live, v1alpha1.FieldManager),
		reader:  view.Reader{Reader: mgr.GetClient()},
		events:  newRecorder(live),
	}
	if err := mgr.Add(r.events); err != nil {
		return err
	}
	b := ctrl.NewControllerManagedBy(mgr).Named("pipelinerun").WithOptions(controller.Options{
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](50*time.Millisecond, 30*time.Second),
	})
	for _, kind := range view.Kinds() {
		b = b.Watches(kind, handler.EnqueueRequestsFromMapFunc(r.reader.RootsOf), builder.WithPredicates(predicate.Funcs{UpdateFunc: view.ChangedWhatIsRead}))
	}
	// Every run is reconciled at the start anyway.
	notAtStart := predicate.Funcs{CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList }}
	for _, kind := range []client.Object{&kueue.LocalQueue{}, &kueue.ClusterQueue{}, &kueue.Cohort{}, &kueue.ResourceFlavor{}} {
		b = b.Watches(kind, handler.EnqueueRequestsFromMapFunc(r.waitingRuns), builder.WithPredicates(notAtStart, predicate.GenerationChangedPredicate{}))
	}
	return b.Complete(r)
}

// waitingRuns lists the runs whose plans a change to a queue can affect.
func (r *reconciler) waitingRuns(ctx context.Context, queue client.Object) []ctrl.Request {
	var runs slim.PipelineRunList
	if err := r.client.List(ctx, &runs, client.InNamespace(queue.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Listing runs")
	}
	var requests []ctrl.Request
	for i := range runs.Items {
		if run := (view.Run{PipelineRun: &runs.Items[i]}); !run.Status.Done() && (run.IsPending() || run.IsPaused()) {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(run.PipelineRun)})
		}
	}
	return requests
}
