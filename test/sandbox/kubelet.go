package sandbox

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tekqueue/tekqueue/test/sandbox/script"
)

// kubelet plays every node: it reports what a bound pod's script says would have happened.
type kubelet struct {
	client.Client
	// started keeps start times more exactly than a pod's status, which has whole seconds.
	started sync.Map
}

func (k *kubelet) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var pod corev1.Pod
	if err := k.Get(ctx, request.NamespacedName, &pod); err != nil || pod.Spec.NodeName == "" {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if pod.DeletionTimestamp != nil {
		k.started.Delete(pod.UID)
		return ctrl.Result{}, ignoreStale(k.Delete(ctx, &pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID}))
	}
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		k.started.Delete(pod.UID)
		return ctrl.Result{}, nil
	}
	status, next := script.Simulate(&pod, k.startOf(pod.UID), time.Now())
	if equality.Semantic.DeepEqual(status, pod.Status) {
		return ctrl.Result{RequeueAfter: next}, nil
	}
	pod.Status = status
	return ctrl.Result{RequeueAfter: next}, ignoreStale(k.Status().Update(ctx, &pod))
}

func (k *kubelet) startOf(pod types.UID) time.Time {
	start, _ := k.started.LoadOrStore(pod, time.Now())
	return start.(time.Time)
}

// ignoreStale drops the errors that a newer event for the same pod follows.
func ignoreStale(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}
