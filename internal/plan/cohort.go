package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

// QueueObjects are the Kueue objects that decide what a queue can give.
type QueueObjects struct {
	ClusterQueues []kueue.ClusterQueue
	Cohorts       []kueue.Cohort
	Flavors       []kueue.ResourceFlavor
}

// Queue describes the named ClusterQueue. It is nil if there is none.
func (o QueueObjects) Queue(name string) *Queue {
	i := slices.IndexFunc(o.ClusterQueues, func(cq kueue.ClusterQueue) bool { return cq.Name == name })
	if i < 0 {
		return nil
	}
	spec := o.ClusterQueues[i].Spec
	self := &quotaNode{groups: spec.ResourceGroups}
	o.link(self, name, spec.CohortName)

	queue := &Queue{Name: name}
	for _, group := range spec.ResourceGroups {
		described := ResourceGroup{Resources: group.CoveredResources}
		for _, quotas := range group.Flavors {
			flavor := Flavor{Name: string(quotas.Name), Nominal: Amounts{}, Capacity: Amounts{}}
			if j := slices.IndexFunc(o.Flavors, func(f kueue.ResourceFlavor) bool { return f.Name == flavor.Name }); j >= 0 {
				flavor.Labels, flavor.Taints, flavor.Tolerations = o.Flavors[j].Spec.NodeLabels, o.Flavors[j].Spec.NodeTaints, o.Flavors[j].Spec.Tolerations
			}
			for _, resource := range group.CoveredResources {
				key := quotaKey{quotas.Name, resource}
				flavor.Nominal[resource], flavor.Capacity[resource] = self.quota(key).nominal, self.capacity(key)
			}
			described.Flavors = append(described.Flavors, flavor)
		}
		queue.Groups = append(queue.Groups, described)
	}
	return queue
}

// A quotaNode is a ClusterQueue or a Cohort in a tree that shares quota.
type quotaNode struct {
	groups   []kueue.ResourceGroup
	parent   *quotaNode
	children []*quotaNode
}

func (o QueueObjects) link(self *quotaNode, name string, cohort kueue.CohortReference) {
	if cohort == "" {
		return
	}
	// A cohort exists as soon as something names it.
	cohorts := map[kueue.CohortReference]*quotaNode{}
	named := func(name kueue.CohortReference) *quotaNode {
		if cohorts[name] == nil {
			cohorts[name] = &quotaNode{}
		}
		return cohorts[name]
	}
	join := func(node *quotaNode, parent kueue.CohortReference) {
		for above := named(parent); above != nil; above = above.parent {
			if parent == "" || above == node {
				return
			}
		}
		node.parent = named(parent)
		node.parent.children = append(node.parent.children, node)
	}
	join(self, cohort)
	for _, cq := range o.ClusterQueues {
		if cq.Name != name {
			join(&quotaNode{groups: cq.Spec.ResourceGroups}, cq.Spec.CohortName)
		}
	}
	for _, c := range o.Cohorts {
		if node := named(kueue.CohortReference(c.Name)); node.parent == nil {
			node.groups = c.Spec.ResourceGroups
			join(node, c.Spec.ParentName)
		}
	}
}

type quotaKey struct {
	flavor   kueue.ResourceFlavorReference
	resource corev1.ResourceName
}

type quota struct{ nominal, borrowing, lending int64 }

const unlimited = 1 << 61

func (n *quotaNode) quota(key quotaKey) quota {
	q := quota{0, unlimited, unlimited}
	for _, group := range n.groups {
		for _, flavor := range group.Flavors {
			for _, r := range flavor.Resources {
				if key != (quotaKey{flavor.Name, r.Name}) {
					continue
				}
				q.nominal = AmountsOf(corev1.ResourceList{r.Name: r.NominalQuota})[r.Name]
				if r.BorrowingLimit != nil {
					q.borrowing = AmountsOf(corev1.ResourceList{r.Name: *r.BorrowingLimit})[r.Name]
				}
				if r.LendingLimit != nil {
					q.lending = AmountsOf(corev1.ResourceList{r.Name: *r.LendingLimit})[r.Name]
				}
			}
		}
	}
	return q
}

// pooled is a node's own quota plus what its children lend.
func (n *quotaNode) pooled(key quotaKey) int64 {
	total := n.quota(key).nominal
	for _, child := range n.children {
		total = min(total+min(child.pooled(key), child.quota(key).lending), unlimited)
	}
	return total
}

// capacity is the most that a node can use, by Kueue's rules for borrowing and lending.
func (n *quotaNode) capacity(key quotaKey) int64 {
	pooled, q := n.pooled(key), n.quota(key)
	if n.parent == nil {
		return pooled
	}
	return min(max(0, pooled-q.lending)+n.parent.capacity(key), pooled+q.borrowing)
}
