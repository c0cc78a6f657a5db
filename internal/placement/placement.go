// Package placement turns the flavors that Kueue assigned into pod templates and pods.
package placement

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const version = 1

// A Placement is where an admitted run's pods go. It is stored on the run.
type Placement struct {
	Version int `json:"version"`
	// Admission identifies the Workload and the flavors that this came from.
	Admission string   `json:"admission"`
	PodSets   []PodSet `json:"podSets"`
	// Adopted means that the run started without tekqueue. Its pods stay where its author's settings put them.
	Adopted bool `json:"adopted,omitempty"`
	// Original is set once the run's pod template has been written, and holds what was there before.
	Original *Original `json:"original,omitempty"`
}

// A PodSet is what Kueue asks of the pods in one PodSet.
type PodSet struct {
	Name         string              `json:"name"`
	Flavors      []string            `json:"flavors,omitempty"`
	NodeSelector map[string]string   `json:"nodeSelector,omitempty"`
	Tolerations  []corev1.Toleration `json:"tolerations,omitempty"`
	Labels       map[string]string   `json:"labels,omitempty"`
	Annotations  map[string]string   `json:"annotations,omitempty"`
}

// Original is the part of a run's pod template that tekqueue changes.
type Original struct {
	NodeSelector map[string]string   `json:"nodeSelector,omitempty"`
	Tolerations  []corev1.Toleration `json:"tolerations,omitempty"`
	Affinity     *corev1.Affinity    `json:"affinity,omitempty"`
}

// New records an admission. The PodSet named whole has no pods: its flavors
// place the others that got none, where allows says that they can.
func New(admission string, podSets []PodSet, whole string, allows func(podSet string, labels map[string]string) bool) *Placement {
	p := &Placement{Version: version, Admission: admission}
	var fallback PodSet
	for _, set := range podSets {
		if set.Name == whole {
			fallback = set
		} else {
			p.PodSets = append(p.PodSets, set)
		}
	}
	for i := range p.PodSets {
		if set := &p.PodSets[i]; len(set.Flavors) == 0 && allows(set.Name, fallback.NodeSelector) {
			set.Flavors = fallback.Flavors
			set.NodeSelector = MergeLabels(fallback.NodeSelector, set.NodeSelector)
			set.Tolerations = MergeTolerations(set.Tolerations, fallback.Tolerations)
		}
	}
	return p
}

// Adopt keeps the flavors from moving a run that is already under way.
func (p *Placement) Adopt() {
	p.Adopted = true
	for i := range p.PodSets {
		p.PodSets[i].NodeSelector, p.PodSets[i].Tolerations = nil, nil
	}
}

// Decode reads a stored placement.
func Decode(text string) (*Placement, error) {
	var p Placement
	if err := json.Unmarshal([]byte(text), &p); err != nil {
		return nil, fmt.Errorf("reading the stored placement: %w", err)
	}
	if p.Version != version {
		return nil, fmt.Errorf("the stored placement has format %d, and this release reads format %d", p.Version, version)
	}
	return &p, nil
}

// Encode gives the stored form.
func (p *Placement) Encode() string {
	// Plain data always marshals.
	text, _ := json.Marshal(p)
	return string(text)
}

// PodSet finds a PodSet by name. It is nil if there is none.
func (p *Placement) PodSet(name string) *PodSet {
	if i := slices.IndexFunc(p.PodSets, func(s PodSet) bool { return s.Name == name }); i >= 0 {
		return &p.PodSets[i]
	}
	return nil
}

// Flavors lists each PodSet's flavors.
func (p *Placement) Flavors() map[string][]string {
	flavors := make(map[string][]string, len(p.PodSets))
	for _, set := range p.PodSets {
		flavors[set.Name] = set.Flavors
	}
	return flavors
}

// Template returns the run's pod template with the flavors added, and whether
// that changes it. It admits the nodes of every PodSet; the gate narrows it for each pod.
func (p *Placement) Template(user *pod.Template) (*pod.Template, bool) {
	template := &pod.Template{}
	if user != nil {
		template = user.DeepCopy()
	}
	before := originalOf(template)
	var common map[string]string
	for i, set := range p.PodSets {
		if i == 0 {
			common = maps.Clone(set.NodeSelector)
		}
		maps.DeleteFunc(common, func(key, value string) bool { other, found := set.NodeSelector[key]; return !found || other != value })
		template.Tolerations = MergeTolerations(template.Tolerations, set.Tolerations)
	}
	template.NodeSelector = MergeLabels(common, template.NodeSelector)
	template.Affinity = WithRequiredTerms(template.Affinity, p.alternatives(common))
	return template, !equality.Semantic.DeepEqual(before, originalOf(template))
}

// alternatives is one term for each flavor's labels beyond the common ones.
func (p *Placement) alternatives(common map[string]string) []corev1.NodeSelectorTerm {
	var terms []corev1.NodeSelectorTerm
	for _, set := range p.PodSets {
		var term corev1.NodeSelectorTerm
		for _, key := range slices.Sorted(maps.Keys(set.NodeSelector)) {
			if _, shared := common[key]; !shared {
				term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{set.NodeSelector[key]}})
			}
		}
		// This PodSet may go on any node that has the common labels.
		if term.MatchExpressions == nil {
			return nil
		}
		if !slices.ContainsFunc(terms, func(t corev1.NodeSelectorTerm) bool { return equality.Semantic.DeepEqual(t, term) }) {
			terms = append(terms, term)
		}
	}
	return terms
}

// Remember keeps what the user's template held, for Restore.
func (p *Placement) Remember(user *pod.Template) {
	p.Original = &Original{}
	if user != nil {
		*p.Original = originalOf(user)
	}
}

// Restore returns the template as its author wrote it.
func (p *Placement) Restore(written *pod.Template) *pod.Template {
	if p == nil || p.Original == nil || written == nil {
		return written
	}
	template := written.DeepCopy()
	template.NodeSelector, template.Tolerations, template.Affinity = p.Original.NodeSelector, p.Original.Tolerations, p.Original.Affinity
	return template
}

func originalOf(template *pod.Template) Original {
	return Original{template.NodeSelector, template.Tolerations, template.Affinity}
}

// Place puts a gated pod on this PodSet's nodes that have the further labels,
// and on the one node if that is given. It only adds, which is all that Kubernetes allows.
func (s *PodSet) Place(pod *corev1.Pod, further map[string]string, node string) {
	pod.Labels = MergeLabels(pod.Labels, s.Labels)
	pod.Annotations = MergeLabels(pod.Annotations, s.Annotations)
	pod.Spec.NodeSelector = MergeLabels(MergeLabels(s.NodeSelector, further), pod.Spec.NodeSelector)
	pod.Spec.Tolerations = MergeTolerations(pod.Spec.Tolerations, s.Tolerations)
	if node != "" {
		pod.Spec.Affinity = WithRequiredTerms(pod.Spec.Affinity, []corev1.NodeSelectorTerm{{
			MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
		}})
	}
}
