package placement

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// MergeLabels returns a new map in which over wins. It is nil if both are empty.
func MergeLabels(base, over map[string]string) map[string]string {
	if len(base)+len(over) == 0 {
		return nil
	}
	merged := make(map[string]string, len(base)+len(over))
	maps.Copy(merged, base)
	maps.Copy(merged, over)
	return merged
}

// MergeTolerations returns base followed by those of more that it lacks.
func MergeTolerations(base, more []corev1.Toleration) []corev1.Toleration {
	merged := slices.Clone(base)
	for _, t := range more {
		if !slices.ContainsFunc(merged, func(m corev1.Toleration) bool { return m.MatchToleration(&t) }) {
			merged = append(merged, t)
		}
	}
	return merged
}

// RequiredTerms returns the terms of a required node affinity, of which a node must match one.
func RequiredTerms(affinity *corev1.Affinity) []corev1.NodeSelectorTerm {
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	return affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
}

// WithRequiredTerms returns a copy of affinity that requires the given terms too.
func WithRequiredTerms(affinity *corev1.Affinity, terms []corev1.NodeSelectorTerm) *corev1.Affinity {
	if len(terms) == 0 {
		return affinity
	}
	result := &corev1.Affinity{}
	if affinity != nil {
		result = affinity.DeepCopy()
	}
	if result.NodeAffinity == nil {
		result.NodeAffinity = &corev1.NodeAffinity{}
	}
	result.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: AndTerms(RequiredTerms(affinity), terms)}
	return result
}

// maxTerms stops a product of alternatives from growing without bound. Past
// it, the first side stands alone; pods still carry their own affinity.
const maxTerms = 256

// AndTerms returns the terms that a node matches when it matches both lists.
func AndTerms(a, b []corev1.NodeSelectorTerm) []corev1.NodeSelectorTerm {
	if len(a) == 0 {
		return b
	}
	if len(b) == 0 || len(a)*len(b) > max(maxTerms, len(a)) || equality.Semantic.DeepEqual(a, b) {
		return a
	}
	var product []corev1.NodeSelectorTerm
	for _, x := range a {
		for _, y := range b {
			product = append(product, corev1.NodeSelectorTerm{
				MatchExpressions: andRequirements(x.MatchExpressions, y.MatchExpressions),
				MatchFields:      andRequirements(x.MatchFields, y.MatchFields),
			})
		}
	}
	return product
}

func andRequirements(a, b []corev1.NodeSelectorRequirement) []corev1.NodeSelectorRequirement {
	both := slices.Clone(a)
	for _, r := range b {
		if !slices.ContainsFunc(a, func(s corev1.NodeSelectorRequirement) bool {
			return r.Key == s.Key && r.Operator == s.Operator && slices.Equal(r.Values, s.Values)
		}) {
			both = append(both, r)
		}
	}
	return both
}

// Allows reports whether a node with these labels could match the selector and
// terms. As in Kueue, only the keys that the labels have are compared.
func Allows(selector map[string]string, terms []corev1.NodeSelectorTerm, labels map[string]string) bool {
	for key, value := range labels {
		if wanted, found := selector[key]; found && wanted != value {
			return false
		}
	}
	for _, term := range terms {
		relevant := slices.DeleteFunc(slices.Clone(term.MatchExpressions), func(r corev1.NodeSelectorRequirement) bool {
			_, found := labels[r.Key]
			return !found
		})
		if len(relevant) == 0 {
			return true
		}
		matcher := nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: relevant}}})
		if matches, _ := matcher.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: labels}}); matches {
			return true
		}
	}
	return len(terms) == 0
}
