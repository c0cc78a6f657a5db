package controller

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/metrics"
	"github.com/tekqueue/tekqueue/internal/status"
	"github.com/tekqueue/tekqueue/internal/view"
)

// hasLongWaited means that an earlier leader has said why. A new leader that
// said so again would write an event for every run in the queue.
func hasLongWaited(wl *kueue.Workload) bool {
	reserved := meta.FindStatusCondition(wl.Status.Conditions, kueue.WorkloadQuotaReserved)
	return reserved != nil && time.Since(reserved.LastTransitionTime.Time) > 30*time.Second
}

// report tells the run's author what holds it up, in the words of tekqueue status, and updates the gauges.
func (j *job) report() {
	report := status.Of(&j.Run, j.decision)
	switch {
	case report.Cause != "" && j.ledger.isNew && hasLongWaited(j.Workload):
		j.ledger.said[v1alpha1.ReasonQueued+report.Cause] = true
	case report.State == status.Held:
		j.say(corev1.EventTypeNormal, v1alpha1.ReasonHeld, "", report.Reason)
	case report.Cause != "":
		j.say(corev1.EventTypeNormal, v1alpha1.ReasonQueued, report.Cause, status.InQueue(j.Workload).Text)
	}
	j.ledger.isNew = false
	var share metrics.Share
	share.In(string(report.State))
	for _, w := range j.decision.Waits {
		share.Holds(w.Kind, w.Cells)
		j.say(corev1.EventTypeNormal, v1alpha1.ReasonTaskWaiting, w.Task+"/"+w.Kind, w.String())
	}
	if j.decision.Idle > 0 {
		share.Holds("paused", j.decision.Idle)
	}
	for _, podSet := range report.PodSets {
		for name, quota := range podSet.Reserved {
			use := podSet.InUse[name]
			share.Has(string(podSet.Flavors[name]), string(name), quota.AsApproximateFloat64(), use.AsApproximateFloat64())
		}
	}
	j.ledger.share.Replace(share)
	j.reportPods()
}

func (j *job) reportPods() {
	for _, pod := range j.Pods {
		if view.IsQueuedByKueue(pod) {
			j.say(corev1.EventTypeWarning, v1alpha1.ReasonQueuedTwice, "",
				"Kueue is queueing this run's pods a second time, which charges them twice and can deadlock. An admin must add "+
					strings.Join(v1alpha1.ExternalFrameworks, " and ")+" to integrations.externalFrameworks in Kueue's configuration, and let Kueue read both kinds")
		}
		for _, c := range pod.Status.Conditions {
			if strings.Contains(c.Message, "olume") && strings.Contains(c.Message, "node affinity") && len(pod.Spec.Volumes) > 0 {
				// The scheduler does not say which of a pod's volumes it is.
				var claims []string
				for _, volume := range pod.Spec.Volumes {
					claims = append(claims, volume.PersistentVolumeClaim.ClaimName)
				}
				claim := strings.Join(claims, " or ")
				j.say(corev1.EventTypeWarning, v1alpha1.ReasonVolumeImmobile, claim, fmt.Sprintf(
					"Volume %s cannot move to the nodes that pod %s needs. Use a storage class that all of the run's nodes can reach, or pass files through a registry",
					claim, pod.Name))
			}
		}
	}
}
