package plan

import (
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const (
	// maxShares is fine enough to give back within one percent of a total.
	maxShares = 128
	// maxSizes is how many pod sizes are weighed when choosing a count.
	maxSizes = 32
)

// reserved is what Kueue charges for a PodSet.
func reserved(s *PodSet) Amounts {
	total := Amounts{}
	total.Add(s.Share, int64(s.Count))
	return total
}

// SharesFor returns how many shares cover an amount. Resources that a share lacks are ignored.
func SharesFor(need, share Amounts) int64 {
	var shares int64
	for name, amount := range need {
		if share[name] > 0 {
			shares = max(shares, CeilDiv(amount, share[name]))
		}
	}
	return shares
}

// cutIntoShares divides each total into equal shares, because Kueue takes quota back only in whole pods.
func (p *planner) cutIntoShares() {
	queue, whole := p.Queue, Amounts{}
	for _, set := range p.PodSets {
		whole.Add(set.Total, 1)
	}
	for _, set := range p.PodSets {
		set.cut(p.ranges, func(name corev1.ResourceName) bool {
			return queue.hasSlack(name, set.Total[name]) && queue.hasSlack(name, whole[name])
		})
		set.cutByPods(p.ranges)
	}
	if len(queue.obstacles(p.PodSets, reserved)) > 0 {
		for _, set := range p.PodSets {
			set.cut(p.ranges, func(corev1.ResourceName) bool { return false })
		}
	}
}

// hasSlack reports whether a few bytes more than amount would leave room for as many such runs.
func (q *Queue) hasSlack(name corev1.ResourceName, amount int64) bool {
	for flavor := range q.flavors {
		for _, quota := range []int64{flavor.Nominal[name], flavor.Capacity[name]} {
			if quota/amount != quota/(amount+maxShares*DefaultMaxPodSets) {
				return false
			}
		}
	}
	return q != nil
}

// cut picks the count that strands the least quota as cells finish. Only bytes
// are ever rounded up, and only where mayRound allows.
func (s *PodSet) cut(ranges limitRanges, mayRound func(corev1.ResourceName) bool) {
	lower, upper := AmountsOf(ranges.min), AmountsOf(ranges.max)
	var exact, indivisible int64
	fewest, most := int64(1), int64(math.MaxInt32)
	for name, amount := range s.Total {
		if amount == 0 {
			continue
		}
		if !isStandard(name) {
			indivisible = gcd(indivisible, amount)
		}
		if name == corev1.ResourceCPU || !isStandard(name) || !mayRound(name) {
			exact = gcd(exact, amount)
		}
		if upper[name] > 0 {
			fewest = max(fewest, CeilDiv(amount, upper[name]))
		}
		if lower[name] > 0 {
			most = min(most, amount/lower[name])
		}
	}
	// Failing an exact count within the LimitRange, the fewest that keep devices whole are rounded up.
	count, leastWaste := fewest, math.Inf(1)
	for count < min(indivisible, fewest+maxShares) && indivisible%count != 0 {
		count++
	}
	sizes := s.sizes()
	for n := fewest; n <= min(most, fewest+maxShares-1); n++ {
		if exact%n != 0 {
			continue
		}
		if waste := s.waste(n, sizes); waste < leastWaste-1e-9 {
			count, leastWaste = n, waste
		}
	}
	s.divide(count)
}

// cutByPods makes a share of each pod, since Kueue charges a pods quota by the count.
func (s *PodSet) cutByPods(ranges limitRanges) {
	pods := s.Total[corev1.ResourcePods]
	for name, amount := range s.Total {
		if pods == 0 || (!isStandard(name) && amount%pods != 0) {
			return
		}
		if upper := AmountsOf(ranges.max)[name]; upper > 0 && CeilDiv(amount, pods) > upper {
			return
		}
	}
	s.divide(max(pods, 1))
}

func (s *PodSet) divide(count int64) {
	count = min(count, math.MaxInt32)
	s.Count, s.Share = int32(count), make(Amounts, len(s.Total))
	for name, amount := range s.Total {
		s.Share[name] = CeilDiv(amount, count)
	}
}

func (s *PodSet) sizes() []Amounts {
	var sizes []Amounts
	for _, u := range s.units {
		if len(sizes) < maxSizes && !slices.ContainsFunc(sizes, func(size Amounts) bool { return maps.Equal(size, u.Requests) }) {
			sizes = append(sizes, u.Requests)
		}
	}
	return sizes
}

// waste sums, over the pod sizes, the part of the total that is held to run just that pod.
func (s *PodSet) waste(count int64, sizes []Amounts) (waste float64) {
	for _, size := range sizes {
		var shares int64
		for name, amount := range size {
			shares = max(shares, CeilDiv(amount, CeilDiv(s.Total[name], count)))
		}
		waste += float64(shares) / float64(count)
	}
	return waste
}
