package placement_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	corev1 "k8s.io/api/core/v1"

	"github.com/tekqueue/tekqueue/internal/placement"
	. "github.com/tekqueue/tekqueue/test/builder"
)

func term(pairs string) (t corev1.NodeSelectorTerm) {
	for pair := range strings.FieldsSeq(pairs) {
		key, value, _ := strings.Cut(pair, "=")
		t.MatchExpressions = append(t.MatchExpressions, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}})
	}
	return t
}

func TestTemplate(t *testing.T) {
	set := func(labels, taint string) placement.PodSet {
		return placement.PodSet{NodeSelector: Pairs(labels), Tolerations: []corev1.Toleration{Tolerating("pool", taint)}}
	}
	user := &pod.Template{
		NodeSelector: Pairs("disk=ssd"), Tolerations: []corev1.Toleration{Tolerating("pool", "a")}, SchedulerName: "mine",
		Affinity: placement.WithRequiredTerms(nil, []corev1.NodeSelectorTerm{term("zone=1"), term("zone=2")}),
	}
	for name, c := range map[string]struct {
		sets     []placement.PodSet
		selector string
		terms    []corev1.NodeSelectorTerm
	}{
		"one flavor": {[]placement.PodSet{set("pool=b", "b"), set("pool=b", "b")}, "disk=ssd pool=b", []corev1.NodeSelectorTerm{term("zone=1"), term("zone=2")}},
		"several": {
			[]placement.PodSet{set("ci=yes pool=a", "a"), set("ci=yes pool=b", "b")}, "disk=ssd ci=yes",
			[]corev1.NodeSelectorTerm{term("zone=1 pool=a"), term("zone=1 pool=b"), term("zone=2 pool=a"), term("zone=2 pool=b")},
		},
		"one of them goes anywhere": {[]placement.PodSet{set("", "a"), set("pool=b", "b")}, "disk=ssd", []corev1.NodeSelectorTerm{term("zone=1"), term("zone=2")}},
	} {
		t.Run(name, func(t *testing.T) {
			g, p := NewWithT(t), placement.Placement{PodSets: c.sets}
			before := user.DeepCopy()
			written, changed := p.Template(user)
			g.Expect(changed).To(BeTrue())
			g.Expect(written.NodeSelector).To(Equal(Pairs(c.selector)))
			g.Expect(placement.RequiredTerms(written.Affinity)).To(Equal(c.terms))
			g.Expect(written.Tolerations).To(Equal([]corev1.Toleration{Tolerating("pool", "a"), Tolerating("pool", "b")}))
			p.Remember(user)
			g.Expect(p.Restore(written)).To(Equal(before))
		})
	}
	_, changed := (&placement.Placement{PodSets: []placement.PodSet{{}}}).Template(nil)
	NewWithT(t).Expect(changed).To(BeFalse())
}

func TestTheRunsFlavorPlacesOnlyPodSetsWithoutOne(t *testing.T) {
	p := placement.New("", []placement.PodSet{
		{Name: "own", Flavors: []string{"a"}}, {Name: "none"}, {Name: "contradicted"}, {Name: "run", Flavors: []string{"b"}, NodeSelector: Pairs("pool=b")},
	}, "run", func(name string, _ map[string]string) bool { return name != "contradicted" })
	NewWithT(t).Expect(p.PodSets).To(Equal([]placement.PodSet{
		{Name: "own", Flavors: []string{"a"}}, {Name: "none", Flavors: []string{"b"}, NodeSelector: Pairs("pool=b")}, {Name: "contradicted"},
	}))
}

// Runs outlive releases, so this text must always read the same.
func TestReadsFormat1(t *testing.T) {
	g := NewWithT(t)
	const stored = `{"version":1,"admission":"uid/a","adopted":true,"podSets":[{"name":"main","flavors":["a"],"nodeSelector":{"k":"v"},"tolerations":[{"key":"k"}],` +
		`"labels":{"l":"v"},"annotations":{"a":"v"}}],"original":{"nodeSelector":{"u":"v"},"tolerations":[{"key":"u"}],"affinity":{}}}`
	p, err := placement.Decode(stored)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(p.Encode()).To(MatchJSON(stored))
	_, err = placement.Decode(`{"version":2}`)
	g.Expect(err).To(MatchError(ContainSubstring("format 2")))
}
