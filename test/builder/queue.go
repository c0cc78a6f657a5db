package builder

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

// Flavors has one flavor for each of the sandbox's pools, and "anywhere" with no labels.
func Flavors() []kueue.ResourceFlavor {
	flavor := func(name, labels string, tolerations ...corev1.Toleration) kueue.ResourceFlavor {
		return kueue.ResourceFlavor{
			TypeMeta: typeMeta("ResourceFlavor"), ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: kueue.ResourceFlavorSpec{NodeLabels: Pairs(labels), Tolerations: tolerations},
		}
	}
	flavors := []kueue.ResourceFlavor{
		flavor("anywhere", ""),
		flavor("general", "node-type=general kubernetes.io/arch=amd64"),
		flavor("gpu-flavor", "node-type=gpu", Tolerating("nvidia.com/gpu", "true")),
	}
	for _, arch := range []string{"amd64", "arm64", "s390x"} {
		flavors = append(flavors, flavor(arch, "node-type="+arch+" kubernetes.io/arch="+arch, Tolerating("dedicated", arch)))
	}
	return flavors
}

// Tolerating tolerates one NoSchedule taint.
func Tolerating(key, value string) corev1.Toleration {
	return corev1.Toleration{Key: key, Operator: corev1.TolerationOpEqual, Value: value, Effect: corev1.TaintEffectNoSchedule}
}

func typeMeta(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: kueue.SchemeGroupVersion.String(), Kind: kind}
}

// QueueBuilder builds a ClusterQueue.
type QueueBuilder struct{ *kueue.ClusterQueue }

// Queue has one resource group, from pairs of a flavor and its quota: "arm64", "cpu=4".
func Queue(pairs ...string) *QueueBuilder {
	q := &QueueBuilder{&kueue.ClusterQueue{
		TypeMeta: typeMeta("ClusterQueue"), ObjectMeta: metav1.ObjectMeta{Name: "queue"},
		Spec: kueue.ClusterQueueSpec{NamespaceSelector: &metav1.LabelSelector{}, Preemption: &kueue.ClusterQueuePreemption{
			WithinClusterQueue: kueue.PreemptionPolicyLowerPriority, ReclaimWithinCohort: kueue.PreemptionPolicyAny,
		}},
	}}
	return q.Group(pairs...)
}

// Group adds a resource group.
func (q *QueueBuilder) Group(pairs ...string) *QueueBuilder {
	group := kueue.ResourceGroup{CoveredResources: slices.Sorted(maps.Keys(Resources(pairs[1])))}
	for pair := range slices.Chunk(pairs, 2) {
		quotas := kueue.FlavorQuotas{Name: kueue.ResourceFlavorReference(pair[0])}
		for _, name := range group.CoveredResources {
			quotas.Resources = append(quotas.Resources, kueue.ResourceQuota{Name: name, NominalQuota: Resources(pair[1])[name]})
		}
		group.Flavors = append(group.Flavors, quotas)
	}
	q.Spec.ResourceGroups = append(q.Spec.ResourceGroups, group)
	return q
}

// In joins a cohort.
func (q *QueueBuilder) In(cohort string) *QueueBuilder {
	q.Spec.CohortName = kueue.CohortReference(cohort)
	return q
}
