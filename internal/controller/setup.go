// Package controller adapts PipelineRuns to Kueue's job framework, and carries
// out the gate's decisions.
package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/resolve"
	"github.com/tekqueue/tekqueue/internal/slim"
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
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

var runGVK = tektonv1.SchemeGroupVersion.WithKind("PipelineRun")

// workers is well above the number of cores, since a worker mostly waits for the API server.
const workers = 16

// Options configure the controller.
type Options struct {
	Config          v1alpha1.Configuration
	TektonNamespace string
}

// NewScheme is the scheme for the manager, in which Tekton's kinds are slim.
func NewScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	return scheme, errors.Join(clientgoscheme.AddToScheme(scheme), kueue.AddToScheme(scheme), slim.AddToScheme(scheme))
}

// Setup adds the controller to a manager that was made with NewScheme and CacheOptions.
func Setup(ctx context.Context, mgr ctrl.Manager, options Options) error {
	live, err := resolve.NewClient(mgr.GetConfig(), client.Options{HTTPClient: mgr.GetHTTPClient(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return err
	}
	// A cache that may not list waits for good, and would hold up every plan without a word.
	if err := live.List(ctx, &corev1.ConfigMapList{}, client.InNamespace(options.TektonNamespace), client.Limit(1)); err != nil {
		return fmt.Errorf("reading Tekton's settings (check --tekton-namespace and config/rbac/tekton.yaml): %w", err)
	}
	r := &reconciler{
		Options: options,
		client:  client.WithFieldOwner(mgr.GetClient(), v1alpha1.FieldManager),
		live:    client.WithFieldOwner(live, v1alpha1.FieldManager),
		events:  mgr.GetEventRecorder(v1alpha1.FieldManager),
	}
	for _, kind := range []client.Object{&slim.PipelineRun{}, &slim.TaskRun{}, &slim.ResolutionRequest{}, &corev1.Pod{}, &kueue.Workload{}} {
		if err := mgr.GetFieldIndexer().IndexField(ctx, kind, belongsTo, indexKeys); err != nil {
			return err
		}
	}
	b := ctrl.NewControllerManagedBy(mgr).Named("pipelinerun").WithOptions(controller.Options{
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](50*time.Millisecond, 30*time.Second),
	})
	for _, kind := range []client.Object{&slim.PipelineRun{}, &slim.TaskRun{}, &slim.ResolutionRequest{}, &corev1.Pod{}, &kueue.Workload{}} {
		b = b.Watches(kind, handler.EnqueueRequestsFromMapFunc(r.rootsOf), builder.WithPredicates(predicate.Funcs{UpdateFunc: changedWhatIsRead}))
	}
	for _, kind := range []client.Object{&kueue.LocalQueue{}, &kueue.ClusterQueue{}, &kueue.Cohort{}, &kueue.ResourceFlavor{}} {
		b = b.Watches(kind, handler.EnqueueRequestsFromMapFunc(r.waitingRuns), builder.WithPredicates(predicate.GenerationChangedPredicate{}))
	}
	return b.Complete(r)
}
