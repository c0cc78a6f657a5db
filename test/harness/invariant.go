package harness

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
)

// An account is one run's use of one resource on one flavor.
type account struct {
	run      types.UID
	flavor   kueue.ResourceFlavorReference
	resource corev1.ResourceName
}

// A Judge replays a history to find the moments at which a run's ungated task
// pods requested more of a flavor than the run had reserved on it.
type Judge struct {
	Flavors []kueue.ResourceFlavor
	Nodes   []corev1.Node
	// Covered lists the resources that the queues count.
	Covered []corev1.ResourceName
}

// Overruns describes each such moment. Pods that were running when their
// Workload was deactivated are excused, because Kueue frees that quota at once.
func (j Judge) Overruns(changes []Change, pods Lives) []string {
	var overruns []string
	pods = pods.Where(func(l Life) bool { return metav1.GetControllerOf(l.Pod).Kind == "TaskRun" })
	workloads, excused := map[types.UID]*kueue.Workload{}, map[types.UID]bool{}
	for _, change := range changes {
		running := pods.At(change.Revision)
		if wl, isWorkload := change.Object.(*kueue.Workload); isWorkload {
			was := workloads[wl.UID]
			if workloads[wl.UID] = wl; change.Deleted {
				delete(workloads, wl.UID)
			}
			for _, pod := range running {
				if was != nil && ptr.Deref(was.Spec.Active, true) && !ptr.Deref(wl.Spec.Active, true) && metav1.GetControllerOf(wl).UID == payer(pod) {
					excused[pod.UID] = true
				}
			}
		}
		left := reservations(workloads)
		for _, pod := range running {
			if excused[pod.UID] {
				continue
			}
			for name, quantity := range resourcehelper.PodRequests(pod.Pod, resourcehelper.PodResourcesOptions{}) {
				if key := j.accountOf(pod, name, left); slices.Contains(j.Covered, name) {
					if left[key] -= quantity.MilliValue(); left[key] < 0 {
						overruns = append(overruns, fmt.Sprintf("at revision %d, pod %s took flavor %q %dm of %s past its run's reservation",
							change.Revision, pod.Name, key.flavor, -left[key], name))
					}
				}
			}
		}
	}
	return overruns[:min(len(overruns), 5)]
}

func payer(pod Life) types.UID { return types.UID(pod.Labels[v1alpha1.RunUIDLabel]) }

// accountOf goes by the node that the pod was bound to, or failing that by its selector.
func (j Judge) accountOf(pod Life, resource corev1.ResourceName, left map[account]int64) account {
	where, best := pod.Spec.NodeSelector, account{run: payer(pod), resource: resource}
	for _, node := range j.Nodes {
		if node.Name == pod.Spec.NodeName {
			where = node.Labels
		}
	}
	for _, flavor := range j.Flavors {
		key := account{payer(pod), kueue.ResourceFlavorReference(flavor.Name), resource}
		if labels.SelectorFromSet(flavor.Spec.NodeLabels).Matches(labels.Set(where)) && (best.flavor == "" || left[key] > left[best]) {
			best = key
		}
	}
	return best
}

func reservations(workloads map[types.UID]*kueue.Workload) map[account]int64 {
	reserved := map[account]int64{}
	for _, wl := range workloads {
		for i, podSet := range Reserved(wl) {
			for name, quantity := range podSet {
				reserved[account{metav1.GetControllerOf(wl).UID, wl.Status.Admission.PodSetAssignments[i].Flavors[name], name}] += quantity.MilliValue()
			}
		}
	}
	return reserved
}

// Reserved is what Kueue counts for each of a Workload's PodSets.
func Reserved(wl *kueue.Workload) []corev1.ResourceList {
	if wl.Status.Admission == nil || !ptr.Deref(wl.Spec.Active, true) || meta.IsStatusConditionTrue(wl.Status.Conditions, kueue.WorkloadFinished) {
		return nil
	}
	reserved := make([]corev1.ResourceList, len(wl.Spec.PodSets))
	for i, podSet := range wl.Spec.PodSets {
		count := podSet.Count
		for _, reclaimed := range wl.Status.ReclaimablePods {
			if reclaimed.Name == podSet.Name {
				count -= reclaimed.Count
			}
		}
		reserved[i] = Total(podSet, min(count, ptr.Deref(wl.Status.Admission.PodSetAssignments[i].Count, count)))
	}
	return reserved
}

// Total is what count pods of a PodSet request.
func Total(podSet kueue.PodSet, count int32) corev1.ResourceList {
	total := resourcehelper.PodRequests(&corev1.Pod{Spec: podSet.Template.Spec}, resourcehelper.PodResourcesOptions{})
	for name, quantity := range total {
		quantity.Mul(int64(count))
		total[name] = quantity
	}
	return total
}
