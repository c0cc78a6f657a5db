package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
)

// obstacles plays Kueue's flavor assignment on an empty queue, and explains each PodSet that fails.
func (q *Queue) obstacles(sets []*PodSet, asks func(*PodSet) Amounts) []string {
	if q == nil {
		return nil
	}
	var obstacles []string
	used := map[*Flavor]Amounts{}
	for _, set := range sets {
		asked := asks(set)
		if set.Name != RunPodSet && len(set.units) > 0 {
			asked = q.asking(asked)
		}
		for _, name := range asked.Names() {
			if asked[name] > 0 && !q.covers(name) {
				obstacles = append(obstacles, fmt.Sprintf("PodSet %s needs %s, which ClusterQueue %s does not cover; it covers %s", set.Name, name, q.Name, q.coverage()))
			}
		}
		for i := range q.Groups {
			if why := q.Groups[i].assign(set, q.Groups[i].part(asked), used); why != "" {
				obstacles = append(obstacles, why)
			}
		}
	}
	return obstacles
}

func (g *ResourceGroup) assign(set *PodSet, asked Amounts, used map[*Flavor]Amounts) (obstacle string) {
	if len(asked) == 0 {
		return ""
	}
	var tooSmall, unsuited []string
	for i := range g.Flavors {
		flavor := &g.Flavors[i]
		if !flavor.suits(set.Needs) {
			unsuited = append(unsuited, flavor.describe())
			continue
		}
		free, short := Amounts{}, Amounts{}
		free.Add(flavor.Capacity, 1)
		free.Add(used[flavor], -1)
		if asked.Within(free) {
			asked.Add(used[flavor], 1)
			used[flavor] = asked
			return ""
		}
		for name := range asked {
			if asked[name] > free[name] {
				short[name] = free[name]
			}
		}
		tooSmall = append(tooSmall, fmt.Sprintf("flavor %s can give it %s", flavor.Name, short))
	}
	if tooSmall != nil {
		return fmt.Sprintf("PodSet %s needs at least %s, but %s%s", set.Name, asked, strings.Join(tooSmall, " and "), set.largestPod())
	}
	return fmt.Sprintf("no flavor suits PodSet %s (%s); there are %s%s", set.Name, set.Needs, strings.Join(unsuited, ", "), set.crossCompileHint())
}

func (f *Flavor) describe() string {
	facts := []string{Needs{Selector: f.Labels}.String()}
	for _, taint := range f.Taints {
		facts = append(facts, "taint "+taint.ToString())
	}
	return fmt.Sprintf("%s (%s)", f.Name, strings.TrimSpace(strings.Join(facts, " ")))
}

func (q *Queue) coverage() string {
	var names []string
	for _, group := range q.Groups {
		for _, name := range group.Resources {
			names = append(names, string(name))
		}
	}
	return cmp.Or(strings.Join(names, ", "), "nothing")
}

func (s *PodSet) largestPod() string {
	for _, u := range s.units {
		if s.least.Within(u.Requests) {
			return fmt.Sprintf(": that is a single pod, of task %q", u.name)
		}
	}
	return ""
}

func (s *PodSet) crossCompileHint() string {
	for _, u := range s.units {
		if u.archParam != "" {
			return u.crossCompileHint()
		}
	}
	return ""
}

func (u *unit) crossCompileHint() string {
	return fmt.Sprintf(". The architecture comes from param %q of task %q; if that task cross-compiles, annotate the run with %s: %s",
		u.archParam, u.name, v1alpha1.ArchParamAnnotation, v1alpha1.NoArchParam)
}

// checkNodeArchs catches an architecture that a flavor without an architecture
// label would admit, but that no node has. A flavor with the label is trusted,
// since its pool may be scaled to zero.
func (p *planner) checkNodeArchs() {
	known := slices.Concat(p.Cluster.NodeArchs, p.Queue.archs())
	for _, u := range p.units {
		if len(p.Cluster.NodeArchs) > 0 && u.archParam != "" && !slices.Contains(known, u.Arch) && p.Queue.canPlace(u.needs, nil) {
			p.Withhold, known = true, append(known, u.Arch)
			p.Obstacles = append(p.Obstacles, fmt.Sprintf("no flavor or node has the architecture %s; nodes have %s%s",
				u.Arch, strings.Join(p.Cluster.NodeArchs, ", "), u.crossCompileHint()))
		}
	}
}
