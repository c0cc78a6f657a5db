package controller

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/kueue/pkg/controller/jobframework"
	"sigs.k8s.io/kueue/pkg/podset"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/metrics"
	"github.com/tekqueue/tekqueue/internal/view"
)

// Stop is called again and again while the run has no right to its quota.
// It gives its own events, so it never reports that it stopped the run.
func (j *job) Stop(ctx context.Context, _ client.Client, _ []podset.PodSetInfo, reason jobframework.StopReason, why string) (bool, error) {
	if err := j.stop(ctx, why); err != nil {
		return false, err
	}
	// Only an error keeps the framework from dropping the Workload under running pods.
	if j.IsActive() && (reason == jobframework.StopReasonWorkloadDeleted || reason == jobframework.StopReasonNoMatchingWorkload) {
		return false, wait(0)
	}
	return false, nil
}

func (j *job) stop(ctx context.Context, why string) error {
	eviction := j.Eviction()
	overtime := eviction != nil && strings.HasSuffix(eviction.Reason, kueue.WorkloadMaximumExecutionTimeExceeded)
	switch {
	case j.IsPending() || j.IsEnding():
		return nil
	case j.Placement == nil && j.Status.StartTime == nil && j.Spec.Status == "":
		// It got past intake.
		return j.changeRun(ctx, j.Suspend)
	case overtime || (j.endsOnEviction() && (!j.HoldsQuota() || j.OnHub())):
		return j.cancel(ctx, tektonv1.PipelineRunSpecStatusCancelled, why)
	case j.endsOnEviction():
		return j.cancel(ctx, tektonv1.PipelineRunSpecStatusCancelledRunFinally, why)
	default:
		return j.pauseForKueue(ctx, why)
	}
}

// endsOnEviction is false for a run that is already paused, as one is when it requeues for a corrected plan.
func (j *job) endsOnEviction() bool {
	options, _ := v1alpha1.ParseRunOptions(j.Annotations)
	return cmp.Or(options.OnEviction, j.Config.Current().OnEviction) == v1alpha1.EvictionCancel &&
		j.Placement != nil && !j.IsPaused() && j.decision.Outgrown == ""
}

func (j *job) cancel(ctx context.Context, status tektonv1.PipelineRunSpecStatus, why string) error {
	if j.Spec.Status == status {
		return nil
	}
	if err := j.changeRun(ctx, func() { j.Spec.Status = status }); err != nil {
		return err
	}
	j.announce(corev1.EventTypeWarning, v1alpha1.ReasonCancelled, fmt.Sprintf("The run lost its quota and is set to %s: %s", status, why))
	return nil
}

var preemptor = regexp.MustCompile(`^Preempted .*JobUID: ([\w-]+)`)

// pauseForKueue names the run that took the quota, if it is in the same namespace.
func (j *job) pauseForKueue(ctx context.Context, why string) error {
	reason := "NoWorkload"
	if eviction := j.Eviction(); eviction != nil {
		reason, _, _ = strings.Cut(eviction.Reason, "DueTo")
	}
	if match := preemptor.FindStringSubmatch(why); match != nil {
		var workloads kueue.WorkloadList
		why = "preempted by work in another namespace"
		if j.reader.Owned(ctx, &workloads, j.Namespace, types.UID(match[1])) == nil && len(workloads.Items) > 0 {
			owner := metav1.GetControllerOfNoCopy(&workloads.Items[0])
			why = "preempted for " + strings.Replace(owner.Kind, view.RunGVK.Kind, "run", 1) + " " + owner.Name
		}
	}
	return j.pause(ctx, reason, why)
}

func (j *job) pause(ctx context.Context, reason, why string) error {
	if j.IsPaused() {
		return nil
	}
	why = plainText(cmp.Or(why, reason), 400)
	err := j.changeRun(ctx, func() {
		metav1.SetMetaDataLabel(&j.ObjectMeta, v1alpha1.ManagedLabel, "true")
		metav1.SetMetaDataLabel(&j.ObjectMeta, v1alpha1.HoldLabel, "true")
		metav1.SetMetaDataAnnotation(&j.ObjectMeta, v1alpha1.PausedAnnotation, why)
	})
	if err != nil {
		return err
	}
	metrics.Paused(reason)
	next := "Running tasks will finish, and the rest wait until the run is admitted again." + j.deadline()
	if j.OnHub() || j.OnWorker() {
		next = "Under MultiKueue the run starts over, once it is admitted again."
	}
	j.announce(corev1.EventTypeNormal, v1alpha1.ReasonPaused, fmt.Sprintf("Paused: %s. %s", strings.TrimSuffix(why, "."), next))
	return nil
}

func (j *job) deadline() string {
	timeouts, start := j.Spec.Timeouts, j.Status.StartTime
	if timeouts == nil || start == nil {
		return ""
	}
	var limit time.Duration
	for _, timeout := range []*metav1.Duration{timeouts.Pipeline, timeouts.Tasks} {
		if timeout != nil {
			limit = sooner(limit, timeout.Duration)
		}
	}
	if limit == 0 {
		return ""
	}
	return fmt.Sprintf(" Its timeout keeps counting, and ends it at %s.", start.Add(limit).UTC().Format(time.RFC3339))
}
