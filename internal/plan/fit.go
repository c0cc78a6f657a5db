package plan

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// cutToFit lowers totals that the queue could never give, but not below a PodSet's least.
func (q *Queue) cutToFit(sets []*PodSet) {
	total := func(s *PodSet) Amounts { return s.Total }
	if len(q.obstacles(sets, total)) == 0 {
		return
	}
	for _, group := range q.Groups {
		for flavor, tenants := range group.roomiest(sets) {
			for _, name := range group.Resources {
				divideAmong(tenants, name, flavor.Capacity[name])
			}
		}
	}
	for _, set := range sets {
		set.dropUnusable()
	}
	// Kueue takes the first flavor that fits, which can crowd out a later PodSet.
	least := func(s *PodSet) Amounts { return s.least }
	if len(q.obstacles(sets, total)) > 0 && len(q.obstacles(sets, least)) == 0 {
		for _, set := range sets {
			set.Total = q.asking(maps.Clone(set.least))
		}
	}
}

// roomiest gives each PodSet the flavor that can hold the largest part of it.
// One that every flavor is too small for gets an empty flavor, and so is cut to its least.
func (g *ResourceGroup) roomiest(sets []*PodSet) map[*Flavor][]*PodSet {
	tenants := map[*Flavor][]*PodSet{}
	for _, set := range sets {
		var best *Flavor
		bestPart := -1.0
		for i := range g.Flavors {
			flavor := &g.Flavors[i]
			least, total := g.part(set.least), g.part(set.Total)
			for _, tenant := range tenants[flavor] {
				least.Add(g.part(tenant.least), 1)
				total.Add(g.part(tenant.Total), 1)
			}
			part := 1.0
			for name, amount := range total {
				if amount > 0 {
					part = min(part, float64(flavor.Capacity[name])/float64(amount))
				}
			}
			if part > bestPart && flavor.suits(set.Needs) && least.Within(flavor.Capacity) {
				best, bestPart = flavor, part
			}
		}
		if best != nil {
			tenants[best] = append(tenants[best], set)
		} else if slices.ContainsFunc(g.Flavors, func(f Flavor) bool { return f.suits(set.Needs) }) {
			tenants[&Flavor{}] = []*PodSet{set}
		}
	}
	return tenants
}

// divideAmong gives each PodSet its least, and of what is left a part in proportion to what more it wants.
func divideAmong(sets []*PodSet, name corev1.ResourceName, capacity int64) {
	spare, wanted := capacity, int64(0)
	for _, set := range sets {
		spare -= set.least[name]
		wanted += set.Total[name] - set.least[name]
	}
	for _, set := range sets {
		more := set.Total[name] - set.least[name]
		if wanted <= spare || more == 0 {
			continue
		}
		// A remainder that no combination of pods can fill passes to the next PodSet.
		var step int64
		for _, u := range set.units {
			step = gcd(step, u.Requests[name])
		}
		given := scale(max(spare, 0), more, wanted) / step * step
		set.Total[name] = set.least[name] + given
		spare, wanted = spare-given, wanted-more
	}
}

// dropUnusable lowers the other resources to what the pods that fit a cut one can use.
func (s *PodSet) dropUnusable() {
	for _, cut := range s.Peak.Names() {
		if s.Total[cut] >= s.Peak[cut] {
			continue
		}
		for name := range s.Peak {
			usable := s.least[name]
			for _, u := range s.units {
				if u.Requests[cut] > 0 {
					usable = max(usable, scale(s.Total[cut], u.Requests[name], u.Requests[cut]))
				} else if u.Requests[name] > 0 {
					usable = s.Total[name]
					break
				}
			}
			s.Total[name] = min(s.Total[name], usable)
		}
	}
}
