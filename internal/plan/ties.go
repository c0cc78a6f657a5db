package plan

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// A knot is units that must share a node, and so a flavor.
type knot struct {
	joined *knot
	// unit holds what they need together.
	unit
}

func (k *knot) root() *knot {
	for k.joined != nil {
		k = k.joined
	}
	return k
}

// absorb joins other to k, unless no node could suit both.
func (k *knot) absorb(other *knot, queue *Queue) bool {
	if k == other {
		return true
	}
	needs, compatible := k.needs.and(other.needs)
	if !compatible || (queue.canPlace(k.needs, nil) && !queue.canPlace(needs, nil)) {
		return false
	}
	k.needs, k.setArch = needs, cmp.Or(k.setArch, other.setArch)
	k.devices = slices.Compact(slices.Sorted(slices.Values(slices.Concat(k.devices, other.devices))))
	other.joined = k
	return true
}

// maxKnots bounds the search for a knot to join, for one volume.
const maxKnots = DefaultMaxPodSets

// tieByVolume gives the same needs to units that share an affinity assistant
// or a volume, so that they fall into one PodSet. Those that cannot share a
// node, such as two architectures, stay apart and take turns.
func (p *planner) tieByVolume() {
	knots, byTie := map[*unit]*knot{}, map[Volume][]*knot{}
	for _, u := range p.units {
		use := p.uses[u.task]
		ties := slices.DeleteFunc(slices.Clone(use.volumes), func(v Volume) bool { return v.Sharing != ShareNode })
		if use.assistant != "" {
			ties = append(ties, Volume{Name: use.assistant})
		}
		if len(ties) == 0 {
			continue
		}
		own := &knot{unit: *u}
		knots[u] = own
		for _, tie := range ties {
			joined := slices.ContainsFunc(byTie[tie], func(k *knot) bool { return k.root().absorb(own.root(), p.Queue) })
			if !joined && len(byTie[tie]) < maxKnots {
				byTie[tie] = append(byTie[tie], own)
			}
		}
	}
	for u, k := range knots {
		k = k.root()
		u.needs, u.setArch, u.devices = k.needs, k.setArch, k.devices
		u.Arch, u.Shared = k.needs.Selector[corev1.LabelArchStable], maps.Clone(k.needs.Selector)
		delete(u.Shared, corev1.LabelArchStable)
	}
}

// detachFromAssistants leaves each assistant to the nodes of the first task
// that it serves, and records the volumes that tasks have to take turns on.
func (p *planner) detachFromAssistants() {
	homes, firstUsers := map[string]*unit{}, map[Volume]*unit{}
	apart := func(a, b *unit) bool { return a.PodSet != b.PodSet || !maps.Equal(a.Selector(), b.Selector()) }
	for _, u := range p.units {
		use := p.uses[u.task]
		volumes := use.volumes
		if use.assistant != "" {
			homes[use.assistant] = cmp.Or(homes[use.assistant], u)
			// An assistant would itself be the one pod that a ReadWriteOncePod claim allows.
			u.Detached = apart(u, homes[use.assistant]) || slices.ContainsFunc(use.assistantHolds, func(v Volume) bool { return v.Sharing == ShareNobody })
			p.MayWait = p.MayWait || u.Detached
			if !u.Detached {
				volumes = slices.Concat(volumes, use.assistantHolds)
			}
		}
		for _, volume := range volumes {
			firstUsers[volume] = cmp.Or(firstUsers[volume], u)
			p.MayWait = p.MayWait || volume.Sharing != ShareNode || apart(u, firstUsers[volume])
			if !slices.Contains(u.Volumes, volume) {
				u.Volumes = append(u.Volumes, volume)
			}
		}
	}
}
