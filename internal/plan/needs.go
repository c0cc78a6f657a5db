package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	corev1 "k8s.io/api/core/v1"

	"github.com/tekqueue/tekqueue/internal/params"
	"github.com/tekqueue/tekqueue/internal/placement"
)

// Needs is what a pod asks of its node. Values share their maps and slices, and are never changed in place.
type Needs struct {
	Selector map[string]string
	// Terms is the required node affinity.
	Terms       []corev1.NodeSelectorTerm
	Tolerations []corev1.Toleration
}

// needsOf reads a pod template through expand. What is still a reference after
// that is left out: it is for the corrected plan to settle.
func needsOf(template *pod.Template, expand func(string) string) Needs {
	var n Needs
	for key, value := range template.NodeSelector {
		if key, value = expand(key), expand(value); params.KnownText(key + value) {
			if n.Selector == nil {
				n.Selector = map[string]string{}
			}
			n.Selector[key] = value
		}
	}
	for _, t := range template.Tolerations {
		t.Key, t.Value = expand(t.Key), expand(t.Value)
		t.Operator, t.Effect = corev1.TolerationOperator(expand(string(t.Operator))), corev1.TaintEffect(expand(string(t.Effect)))
		if params.KnownText(t.Key + t.Value + string(t.Operator) + string(t.Effect)) {
			n.Tolerations = append(n.Tolerations, t)
		}
	}
	known := true
	for _, term := range placement.RequiredTerms(template.Affinity) {
		term = *term.DeepCopy()
		for _, requirements := range [][]corev1.NodeSelectorRequirement{term.MatchExpressions, term.MatchFields} {
			for i := range requirements {
				r := &requirements[i]
				r.Key = expand(r.Key)
				for j := range r.Values {
					r.Values[j] = expand(r.Values[j])
				}
				known = known && params.KnownText(r.Key+strings.Join(r.Values, ""))
			}
		}
		n.Terms = append(n.Terms, term)
	}
	if !known {
		n.Terms = nil
	}
	return n
}

// selecting adds labels to the selector, where it has no value for them.
func (n Needs) selecting(labels map[string]string) Needs {
	if len(labels) > 0 {
		n.Selector = placement.MergeLabels(labels, n.Selector)
	}
	return n
}

func (n Needs) on(arch string) Needs {
	return n.selecting(map[string]string{corev1.LabelArchStable: arch})
}

// and returns needs that satisfy both, and false if their selectors contradict.
func (n Needs) and(other Needs) (Needs, bool) {
	if !n.allows(other.Selector) || !other.allows(n.Selector) {
		return n, false
	}
	n = n.selecting(other.Selector)
	n.Terms = placement.AndTerms(n.Terms, other.Terms)
	n.Tolerations = commonTolerations(n.Tolerations, other.Tolerations)
	return n, true
}

// commonTolerations keeps a PodSet off a flavor whose taints only some of its pods tolerate.
func commonTolerations(a, b []corev1.Toleration) []corev1.Toleration {
	if len(a) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(a), func(t corev1.Toleration) bool {
		return !slices.ContainsFunc(b, func(u corev1.Toleration) bool { return t.MatchToleration(&u) })
	})
}

// allows reports whether a node with these labels could do. As in Kueue, only
// the keys that the labels have are compared.
func (n Needs) allows(labels map[string]string) bool {
	return placement.Allows(n.Selector, n.Terms, labels)
}

// String lists the selector and affinity. Equal text means the same nodes.
func (n Needs) String() string {
	parts := make([]string, 0, len(n.Selector)+1)
	for _, key := range slices.Sorted(maps.Keys(n.Selector)) {
		parts = append(parts, key+"="+n.Selector[key])
	}
	var terms []string
	for _, term := range n.Terms {
		var requirements []string
		for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			requirements = append(requirements, fmt.Sprint(r.Key, " ", r.Operator, " ", r.Values))
		}
		terms = append(terms, strings.Join(requirements, " and "))
	}
	if terms != nil {
		parts = append(parts, "("+strings.Join(terms, " or ")+")")
	}
	return strings.Join(parts, ",")
}
