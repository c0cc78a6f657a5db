package controller

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/kueue/pkg/controller/jobframework"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/metrics"
	"github.com/tekqueue/tekqueue/internal/slim"
	"github.com/tekqueue/tekqueue/internal/view"
)

// runFramework has Kueue's job framework create, start, evict or finish.
func (j *job) runFramework(ctx context.Context) error {
	// The framework logs every conflict as an error. Those that matter are returned, and logged once.
	if !ctrl.LoggerFrom(ctx).V(1).Enabled() {
		ctx = ctrl.LoggerInto(ctx, logr.Discard())
	}
	pinned := frameworkView{Client: j.client, job: j, resuming: j.Placement != nil}
	_, err := jobframework.NewReconciler(pinned, pinned).ReconcileGenericJob(ctx, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(j.PipelineRun)}, j)
	switch {
	case j.planned == nil:
	case err == nil:
		j.ledger.createdWorkload = time.Now()
	case !apierrors.IsAlreadyExists(err):
		return j.complain(err)
	}
	return err
}

// frameworkView shows the framework the run and Workload that the gate decided
// on. With newer ones it could release quota that the gate has just used.
type frameworkView struct {
	client.Client
	job      *job
	resuming bool
}

func (v frameworkView) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	switch object := object.(type) {
	case *slim.PipelineRun:
		// It is the job's own object, and already loaded.
		return nil
	case *kueue.Workload:
		v.job.Workload.DeepCopyInto(object)
		return nil
	case *corev1.Namespace:
		// It is wanted only for a namespace selector, and there is none.
		return nil
	}
	return v.Client.Get(ctx, key, object, options...)
}

func (v frameworkView) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	workloads, isWorkloads := list.(*kueue.WorkloadList)
	if !isWorkloads {
		return v.Client.List(ctx, list, options...)
	}
	if v.job.Workload != nil {
		workloads.Items = []kueue.Workload{*v.job.Workload.DeepCopy()}
	}
	return nil
}

// Create and Status go by the client that decodes its answers quickly.
func (v frameworkView) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	return v.job.live.Create(ctx, object, options...)
}

func (v frameworkView) Status() client.SubResourceWriter { return v.job.live.Status() }

func (v frameworkView) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	if object != client.Object(v.job.PipelineRun) {
		return v.Client.Patch(ctx, object, patch, options...)
	}
	err := v.job.patchRun(ctx, patch)
	if isRefusal(err) {
		v.job.templates.forget()
	}
	return err
}

// Eventf passes on the framework's events, less two that would cost a write and tell nothing.
func (v frameworkView) Eventf(_, _ runtime.Object, kind, reason, _, note string, args ...any) {
	// Without arguments the note is no format, and may hold a user's text.
	if len(args) > 0 {
		note = fmt.Sprintf(note, args...)
	}
	switch {
	case reason == jobframework.ReasonFinishedWorkload || reason == jobframework.ReasonCreatedWorkload:
	case reason != jobframework.ReasonStarted:
		v.job.say(kind, reason, "", note)
	case v.resuming:
		v.job.announce(kind, v1alpha1.ReasonResumed, "The run has quota again, and goes on with the tasks that it has left")
	default:
		metrics.Started(string(v.job.Workload.Status.Admission.ClusterQueue), v.job.CreationTimestamp.Time)
		v.job.announce(kind, reason, note)
	}
}

func (j *job) patchRun(ctx context.Context, patch client.Patch) error {
	data, err := patch.Data(j.PipelineRun)
	if err != nil {
		return err
	}
	written := metadataOf(view.RunGVK, client.ObjectKeyFromObject(j.PipelineRun))
	if err := j.client.Patch(ctx, written, client.RawPatch(patch.Type(), data)); err != nil {
		return err
	}
	if written.ResourceVersion != j.ResourceVersion {
		j.ledger.replacedVersion, j.ResourceVersion = j.ResourceVersion, written.ResourceVersion
	}
	return nil
}

// metadataOf is the target for a request whose answer need not be decoded whole.
func metadataOf(kind schema.GroupVersionKind, key client.ObjectKey) *metav1.PartialObjectMetadata {
	target := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	target.SetGroupVersionKind(kind)
	return target
}

// changeRun writes what change does to the run, unless the run has moved on.
func (j *job) changeRun(ctx context.Context, change func()) error {
	patch := client.MergeFromWithOptions(j.DeepCopy(), client.MergeFromWithOptimisticLock{})
	change()
	return j.patchRun(ctx, patch)
}

// isRefusal tells an answer of no from a fault whose outcome is unknown.
func isRefusal(err error) bool {
	return apierrors.IsBadRequest(err) || apierrors.IsInvalid(err) || apierrors.IsForbidden(err)
}
