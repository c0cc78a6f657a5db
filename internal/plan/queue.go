package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
)

// A Queue is what a ClusterQueue can give when nothing else runs. A nil Queue covers everything.
type Queue struct {
	Name   string
	Groups []ResourceGroup
}

// A ResourceGroup is resources that a PodSet gets from one flavor.
type ResourceGroup struct {
	Resources []corev1.ResourceName
	Flavors   []Flavor
}

// A Flavor is a ResourceFlavor with its quota in one queue.
type Flavor struct {
	Name        string
	Labels      map[string]string
	Taints      []corev1.Taint
	Tolerations []corev1.Toleration
	Nominal     Amounts
	// Capacity includes what can be borrowed.
	Capacity Amounts
}

// Fingerprint changes whenever a plan cut for this queue might.
func (q *Queue) Fingerprint() string {
	if q == nil {
		return ""
	}
	// Plain data always marshals.
	text, _ := json.Marshal(q)
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:6])
}

func (q *Queue) groups() []ResourceGroup {
	if q == nil {
		return nil
	}
	return q.Groups
}

func (q *Queue) flavors(yield func(*Flavor) bool) {
	for _, group := range q.groups() {
		for i := range group.Flavors {
			if !yield(&group.Flavors[i]) {
				return
			}
		}
	}
}

func (q *Queue) covers(name corev1.ResourceName) bool {
	if q == nil {
		return name != corev1.ResourcePods
	}
	return slices.ContainsFunc(q.Groups, func(g ResourceGroup) bool { return slices.Contains(g.Resources, name) })
}

// archs lists the architectures that flavors are labelled with.
func (q *Queue) archs() []string {
	var archs []string
	for flavor := range q.flavors {
		if arch := flavor.Labels[corev1.LabelArchStable]; arch != "" {
			archs = append(archs, arch)
		}
	}
	slices.Sort(archs)
	return slices.Compact(archs)
}

// canPlace reports whether one pod could be admitted on its own.
func (q *Queue) canPlace(needs Needs, requests Amounts) bool {
	requests = q.asking(requests)
	for _, group := range q.groups() {
		part := group.part(requests)
		if len(part) > 0 && !slices.ContainsFunc(group.Flavors, func(f Flavor) bool { return f.suits(needs) && part.Within(f.Capacity) }) {
			return false
		}
	}
	return true
}

// asking adds a zero to requests that have no standard resource. Without it,
// Kueue would assign no flavor.
func (q *Queue) asking(requests Amounts) Amounts {
	if slices.ContainsFunc(standardResources, func(name corev1.ResourceName) bool { _, found := requests[name]; return found }) {
		return requests
	}
	asked := Amounts{}
	asked.Raise(requests)
	if i := slices.IndexFunc(standardResources, q.covers); i >= 0 {
		asked[standardResources[i]] = 0
	}
	return asked
}

func (g *ResourceGroup) part(amounts Amounts) Amounts {
	part := Amounts{}
	for _, name := range g.Resources {
		if amount, found := amounts[name]; found {
			part[name] = amount
		}
	}
	return part
}

func (f *Flavor) suits(needs Needs) bool {
	_, untolerated := schedulinghelper.FindMatchingUntoleratedTaint(logr.Discard(), f.Taints, slices.Concat(needs.Tolerations, f.Tolerations),
		func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }, true)
	return !untolerated && needs.allows(f.Labels)
}
