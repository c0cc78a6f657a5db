package harness_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	. "github.com/tekqueue/tekqueue/test/builder"
	"github.com/tekqueue/tekqueue/test/harness"
)

// Every end-to-end spec relies on the judge, so it has to be able to say no.
func TestJudge(t *testing.T) {
	owned := func(kind string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Labels: Pairs(v1alpha1.RunUIDLabel + "=run"), OwnerReferences: []metav1.OwnerReference{{Kind: kind, UID: "run", Controller: new(true)}}}
	}
	oneCPU := corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: Resources("cpu=1")}}}}
	admitted := &kueue.Workload{ObjectMeta: owned("PipelineRun"), Spec: kueue.WorkloadSpec{PodSets: []kueue.PodSet{{Count: 1, Template: corev1.PodTemplateSpec{Spec: oneCPU}}}}}
	admitted.Status.Admission = &kueue.Admission{PodSetAssignments: []kueue.PodSetAssignment{{Flavors: map[corev1.ResourceName]kueue.ResourceFlavorReference{"cpu": "gpu-flavor"}}}}
	returned, deactivated := admitted.DeepCopy(), admitted.DeepCopy()
	returned.Status.ReclaimablePods, deactivated.Spec.Active = []kueue.ReclaimablePod{{Count: 1}}, new(false)
	pod := func(pool string, from, to int64) harness.Life {
		life := harness.Life{Pod: &corev1.Pod{ObjectMeta: owned("TaskRun"), Spec: oneCPU}, Ungated: from, Ended: to}
		life.Spec.NodeSelector = Pairs("node-type=" + pool)
		return life
	}
	for name, c := range map[string]struct {
		later   *kueue.Workload
		pods    harness.Lives
		overrun bool
	}{
		"one after the other":        {admitted, harness.Lives{pod("gpu", 1, 2), pod("gpu", 2, 9)}, false},
		"two at once":                {admitted, harness.Lives{pod("gpu", 1, 9), pod("gpu", 2, 9)}, true},
		"on another flavor":          {admitted, harness.Lives{pod("general", 1, 9)}, true},
		"quota returned under a pod": {returned, harness.Lives{pod("gpu", 1, 9)}, true},
		"draining when deactivated":  {deactivated, harness.Lives{pod("gpu", 1, 9)}, false},
	} {
		judge := harness.Judge{Flavors: Flavors(), Covered: []corev1.ResourceName{"cpu"}}
		overruns := judge.Overruns([]harness.Change{{Revision: 1, Object: admitted}, {Revision: 2, Object: c.later}}, c.pods)
		if found := len(overruns) > 0; found != c.overrun {
			t.Errorf("%s: found %v", name, overruns)
		}
	}
}
