// Package doctor checks that a cluster is set up for tekqueue, and names the fix for what is not.
package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/plan"
)

// Level is how much a finding matters.
type Level string

// The levels.
const (
	OK   Level = "ok"
	Warn Level = "warn"
	Fail Level = "FAIL"
)

// A Finding is the result of one check.
type Finding struct {
	Level Level  `json:"level"`
	Text  string `json:"text"`
	Fix   string `json:"fix,omitempty"`
}

func ok(text string) Finding        { return Finding{OK, text, ""} }
func warn(text, fix string) Finding { return Finding{Warn, text, fix} }
func fail(text, fix string) Finding { return Finding{Fail, text, fix} }

// orElse is the findings, or one that says all is well.
func orElse(found []Finding, well string) []Finding {
	if len(found) == 0 {
		return []Finding{ok(well)}
	}
	return found
}

func checkFrameworks(external []string) []Finding {
	missing := slices.DeleteFunc(slices.Clone(v1alpha1.ExternalFrameworks), func(kind string) bool { return slices.Contains(external, kind) })
	if len(missing) > 0 {
		return []Finding{fail("Kueue does not know Tekton's kinds, so it can queue a run's pods a second time",
			"Add "+strings.Join(missing, " and ")+" to integrations.externalFrameworks in Kueue's configuration, and restart Kueue.")}
	}
	return []Finding{ok("Kueue lists PipelineRuns and TaskRuns as external frameworks")}
}

// queueFacts are the queue objects, and the LocalQueues that unfinished runs name as namespace/name.
type queueFacts struct {
	plan.QueueObjects
	localQueues []kueue.LocalQueue
	named       []string
	nodes       []corev1.Node
}

func (f queueFacts) checkQueues() []Finding {
	var found []Finding
	exists := map[string]bool{}
	for _, local := range f.localQueues {
		exists[local.Namespace+"/"+local.Name] = true
		if !slices.ContainsFunc(f.ClusterQueues, func(q kueue.ClusterQueue) bool { return q.Name == string(local.Spec.ClusterQueue) }) {
			found = append(found, fail(fmt.Sprintf("LocalQueue %s/%s points to ClusterQueue %s, which does not exist", local.Namespace, local.Name, local.Spec.ClusterQueue),
				"Create that ClusterQueue, or recreate the LocalQueue with another."))
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(f.named))) {
		if !exists[name] {
			found = append(found, fail("Runs wait for LocalQueue "+name+", which does not exist", "Create it, or change their label kueue.x-k8s.io/queue-name."))
		}
	}
	if len(f.localQueues) == 0 {
		found = append(found, warn("There is no LocalQueue", "Create one in each namespace that runs pipelines."))
	}
	return orElse(found, "Every queue that is named exists")
}

func (f queueFacts) checkFlavors() []Finding {
	var used []string
	for _, queue := range f.ClusterQueues {
		for _, group := range queue.Spec.ResourceGroups {
			for _, flavor := range group.Flavors {
				used = append(used, string(flavor.Name))
			}
		}
	}
	var found []Finding
	for _, name := range slices.Compact(slices.Sorted(slices.Values(used))) {
		i := slices.IndexFunc(f.Flavors, func(flavor kueue.ResourceFlavor) bool { return flavor.Name == name })
		if i < 0 {
			found = append(found, fail("ResourceFlavor "+name+" does not exist, so the ClusterQueues that list it admit nothing", "Create it, or take it out of them."))
		} else {
			found = append(found, f.checkFlavor(&f.Flavors[i])...)
		}
	}
	return orElse(found, "Every flavor has nodes that its pods can run on")
}

func (f queueFacts) checkFlavor(flavor *kueue.ResourceFlavor) []Finding {
	if flavor.Spec.TopologyName != nil {
		return []Finding{warn("Flavor "+flavor.Name+" is topology-aware, and tekqueue places pods by its labels alone", "Give pipelines a flavor without topologyName.")}
	}
	var blocking *corev1.Taint
	// The pods that Kueue admits on a flavor with nodeTaints tolerate those themselves.
	tolerations := slices.Clone(flavor.Spec.Tolerations)
	for _, taint := range flavor.Spec.NodeTaints {
		tolerations = append(tolerations, corev1.Toleration{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
	}
	for _, node := range f.nodes {
		if !labels.SelectorFromSet(flavor.Spec.NodeLabels).Matches(labels.Set(node.Labels)) {
			continue
		}
		taint, untolerated := schedulinghelper.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, tolerations,
			func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }, true)
		if !untolerated {
			return nil
		}
		blocking = &taint
	}
	if blocking == nil {
		return []Finding{warn(fmt.Sprintf("Flavor %s matches no node (%s)", flavor.Name, labels.Set(flavor.Spec.NodeLabels)), "Correct its nodeLabels, unless its pool is scaled to zero.")}
	}
	return []Finding{fail(fmt.Sprintf("Flavor %s does not tolerate the taint %s on its nodes", flavor.Name, blocking.ToString()),
		fmt.Sprintf("Add {key: %s, operator: Equal, value: %q, effect: %s} to its spec.tolerations.", blocking.Key, blocking.Value, blocking.Effect))}
}
