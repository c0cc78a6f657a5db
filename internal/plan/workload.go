package plan

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/placement"
)

// WorkloadPodSets is the plan as it is stored in a Workload.
func (p *Plan) WorkloadPodSets() ([]kueue.PodSet, error) {
	record, err := p.Encode()
	if err != nil {
		return nil, err
	}
	podSets := make([]kueue.PodSet, len(p.PodSets))
	for i, set := range p.PodSets {
		spec := p.shareSpec(set.Share)
		spec.NodeSelector, spec.Tolerations = set.Needs.Selector, set.Needs.Tolerations
		spec.Affinity = placement.WithRequiredTerms(nil, set.Needs.Terms)
		spec.PriorityClassName = p.priorityClass
		podSets[i] = kueue.PodSet{Name: kueue.PodSetReference(set.Name), Count: set.Count, Template: corev1.PodTemplateSpec{Spec: spec}}
	}
	podSets[0].Template.Annotations = map[string]string{v1alpha1.PlanAnnotation: record}
	return podSets, nil
}

// shareSpec is a pod that Kueue charges exactly one share for. Kueue gives
// containers a LimitRange's defaults, so what is not wanted is set to zero.
func (p *Plan) shareSpec(share Amounts) corev1.PodSpec {
	requests := share.List()
	delete(requests, corev1.ResourcePods)
	resources := corev1.ResourceRequirements{Requests: maps.Clone(requests)}
	for name := range p.ranges.defaultRequest {
		if _, wanted := requests[name]; !wanted {
			resources.Requests[name] = resource.Quantity{}
		}
		resources.Limits = resources.Requests
	}
	if !AmountsOf(p.ranges.containerMin).Within(share) {
		// No container may be this small. Overhead is charged alike, and has no minimum.
		return corev1.PodSpec{Containers: []corev1.Container{}, Overhead: requests}
	}
	return corev1.PodSpec{Containers: []corev1.Container{{Name: "share", Resources: resources}}}
}

// RecordOf reads the plan back from a Workload's PodSets. Those that tekqueue
// did not write are taken as declared sizing.
func RecordOf(podSets []kueue.PodSet) (*Record, error) {
	if len(podSets) == 0 || podSets[0].Template.Annotations[v1alpha1.PlanAnnotation] == "" {
		return &Record{Version: recordVersion, Unmetered: true}, nil
	}
	return DecodeRecord(podSets[0].Template.Annotations[v1alpha1.PlanAnnotation])
}
