package plan

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/placement"
)

// formPodSets groups the units, sizes each group and cuts it to fit the queue.
func (p *planner) formPodSets(declared Amounts) error {
	queue := p.Queue
	// One place is kept for the run PodSet.
	limit := cmp.Or(p.Cluster.MaxPodSets, DefaultMaxPodSets) - 1
	sets := p.splitByNodes()
	for _, acrossArchs := range []bool{false, true} {
		if len(sets) > limit {
			sets = mergeAlike(sets, queue, acrossArchs)
		}
	}
	if len(sets) > limit {
		return fmt.Errorf("its tasks need %d different kinds of node, and a Workload has room for %d: split the pipeline, or use fewer node selectors", len(sets), limit)
	}
	p.size(sets, declared)
	// Each PodSet holds at least its largest pod. Where one flavor cannot give
	// all of them that at once, they can still take turns in a single PodSet.
	if len(queue.obstacles(p.PodSets, func(s *PodSet) Amounts { return s.least })) > 0 {
		p.size(mergeAlike(sets, queue, true), declared)
	}
	queue.cutToFit(p.PodSets)
	p.cutIntoShares()
	for _, set := range p.PodSets {
		if !set.Peak.Within(set.Total) {
			p.MayWait = true
			p.warn("PodSet %s could use %s, which the queue cannot give: it asks for %s and goes in waves", set.Name, set.Peak, set.Total)
		}
		p.MayWait = p.MayWait || int64(set.Count) < set.Peak[corev1.ResourcePods]
	}
	return nil
}

func (p *planner) splitByNodes() []*PodSet {
	var sets []*PodSet
	byNodes := map[string]*PodSet{}
	for _, u := range p.units {
		key := u.needs.String()
		for _, device := range u.devices {
			key += " " + string(device)
		}
		set := byNodes[key]
		if set == nil {
			set = &PodSet{arch: u.setArch, Needs: u.needs}
			byNodes[key], sets = set, append(sets, set)
		}
		set.add(u)
	}
	return sets
}

func (s *PodSet) add(u *unit) {
	s.units = append(s.units, u)
	s.Needs.Tolerations = commonTolerations(s.Needs.Tolerations, u.needs.Tolerations)
}

// mergeAlike joins PodSets that the queue's flavors cannot tell apart. That is
// safe because each pod keeps its own selector and architecture.
func mergeAlike(sets []*PodSet, queue *Queue, acrossArchs bool) []*PodSet {
	var merged []*PodSet
	alike, told := map[string]*PodSet{}, map[string]bool{}
	for flavor := range queue.flavors {
		for label := range flavor.Labels {
			told[label] = true
		}
	}
	for _, set := range sets {
		key := fmt.Sprint(set.units[0].devices)
		if !acrossArchs {
			key += set.arch
		}
		for flavor := range queue.flavors {
			key += fmt.Sprint(flavor.suits(set.Needs))
		}
		into := alike[key]
		if into == nil {
			into = &PodSet{arch: set.arch, Needs: set.Needs}
			into.Needs.Selector = maps.Clone(set.Needs.Selector)
			alike[key], merged = into, append(merged, into)
		}
		if into.arch != set.arch {
			into.arch = ""
		}
		maps.DeleteFunc(into.Needs.Selector, func(label, value string) bool { return !told[label] && set.Needs.Selector[label] != value })
		for _, u := range set.units {
			into.add(u)
		}
	}
	return merged
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func nameAll(sets []*PodSet) {
	taken := map[string]bool{RunPodSet: true}
	for _, set := range sets {
		// A selector can give any text as an architecture, and a name must be a DNS label.
		base := notInName.ReplaceAllString(strings.ToLower(set.arch), "-")
		base = cmp.Or(strings.Trim(base[:min(len(base), 50)], "-"), MainPodSet)
		set.Name = base
		for n := 2; taken[set.Name]; n++ {
			set.Name = fmt.Sprint(base, "-", n)
		}
		taken[set.Name] = true
	}
}

// size sets p.PodSets to the given ones, each at its peak, followed by the run PodSet.
func (p *planner) size(sets []*PodSet, declared Amounts) {
	if len(sets) == 0 {
		sets = []*PodSet{{Needs: p.runNeeds()}}
	}
	nameAll(sets)
	graph := p.Graph()
	for _, set := range sets {
		load := Load{}
		set.least = Amounts{}
		for _, u := range set.units {
			u.PodSet = set.Name
			load.Add(u.task, u.Requests, u.Count)
			set.least.Raise(u.Requests)
		}
		set.Peak, set.PeakTasks = load.Peak(graph)
		set.Total = p.Queue.asking(maps.Clone(set.Peak))
	}
	whole := p.applyDeclared(sets, declared)
	if p.Queue.covers(v1alpha1.RunCountResource) {
		whole[v1alpha1.RunCountResource] = 1
	}
	if len(whole) > 0 {
		if p.CountsPods {
			whole[corev1.ResourcePods] = 1
		}
		sets = append(slices.Clip(sets), &PodSet{Name: RunPodSet, Needs: p.runNeeds(), Total: whole, least: whole})
	}
	p.PodSets = sets
	p.pin(sets)
}

// applyDeclared makes each declared amount a floor under the PodSets that use
// the resource, and returns the amounts that no pod requests.
func (p *planner) applyDeclared(sets []*PodSet, declared Amounts) Amounts {
	p.Floors = map[string]Amounts{}
	rest := Amounts{}
	for name, amount := range declared {
		users := slices.DeleteFunc(slices.Clone(sets), func(s *PodSet) bool { return s.Total[name] == 0 })
		switch {
		case len(users) > 0:
		case isStandard(name):
			// The flavor that pays for cpu has to be the one that the pods run on.
			users = sets[:1]
		default:
			rest[name] = amount
		}
		parts := make([]int64, len(users))
		for i, set := range users {
			parts[i] = min(amount, set.Total[name])
			amount -= parts[i]
		}
		for i, set := range users {
			floor := Amounts{name: parts[i] + amount}
			amount = 0
			if floor[name] > 0 {
				set.Total.Raise(floor)
				set.least.Raise(floor)
				floor.Raise(p.Floors[set.Name])
				p.Floors[set.Name] = floor
			}
		}
	}
	return rest
}

// pin narrows each PodSet to a flavor that the run had before. Names can shift
// when finished tasks drop out, so any earlier flavor that suits will do.
func (p *planner) pin(sets []*PodSet) {
	earlier := slices.Concat(slices.Collect(maps.Values(p.Pins))...)
	for _, set := range sets {
		for _, group := range p.Queue.groups() {
			among := func(names []string) int {
				return slices.IndexFunc(group.Flavors, func(f Flavor) bool {
					return slices.Contains(names, f.Name) && f.suits(set.Needs) && group.part(set.least).Within(f.Capacity)
				})
			}
			i := among(p.Pins[set.Name])
			if i < 0 {
				i = among(earlier)
			}
			if i >= 0 && len(group.part(set.Total)) > 0 {
				set.Needs = set.Needs.pinnedTo(group.Flavors[i], group.Flavors)
			}
		}
	}
}

// pinnedTo also rules out the labels that only other flavors have, since Kueue
// compares a selector with no more than a flavor's own keys.
func (n Needs) pinnedTo(flavor Flavor, all []Flavor) Needs {
	n = n.selecting(flavor.Labels)
	var foreign corev1.NodeSelectorTerm
	for _, other := range all {
		if !n.allows(other.Labels) {
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(other.Labels)) {
			if _, own := flavor.Labels[key]; !own {
				foreign.MatchExpressions = append(foreign.MatchExpressions, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpDoesNotExist})
			}
		}
	}
	if foreign.MatchExpressions != nil {
		n.Terms = placement.AndTerms(n.Terms, []corev1.NodeSelectorTerm{foreign})
	}
	return n
}
