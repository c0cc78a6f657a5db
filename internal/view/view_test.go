package view_test

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/event"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/gate"
	"github.com/tekqueue/tekqueue/internal/placement"
	"github.com/tekqueue/tekqueue/internal/slim"
	"github.com/tekqueue/tekqueue/internal/view"
	. "github.com/tekqueue/tekqueue/test/builder"
)

// waves is an admitted run with room for one of its two cells, whose pods are both gated.
func waves(t *testing.T) (objects []client.Object, pods []*corev1.Pod) {
	t.Helper()
	p, err := Run("r", Task("a", "cpu=1").Over("n", "1", "2")).Plan(Queue("anywhere", "cpu=1"))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	podSets, _ := p.WorkloadPodSets()
	meta := func(name, ownerKind, owner string) metav1.ObjectMeta {
		m := metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name), Labels: Pairs("kueue.x-k8s.io/queue-name=q tekton.dev/pipelineRun=r tekton.dev/pipelineTask=a")}
		if owner != "" {
			m.OwnerReferences = []metav1.OwnerReference{{Kind: ownerKind, Name: owner, UID: types.UID(owner), Controller: new(true)}}
		}
		return m
	}
	wl := &kueue.Workload{ObjectMeta: meta("wl", "PipelineRun", "r"), Spec: kueue.WorkloadSpec{PodSets: podSets}, Status: kueue.WorkloadStatus{
		Admission: &kueue.Admission{}, Conditions: []metav1.Condition{{Type: kueue.WorkloadAdmitted, Status: metav1.ConditionTrue}},
	}}
	run := &slim.PipelineRun{ObjectMeta: meta("r", "", "")}
	run.Annotations = map[string]string{v1alpha1.PlacementAnnotation: placement.New("wl", nil, "", nil).Encode()}
	objects = []client.Object{run, wl}
	for _, name := range []string{"a-0", "a-1"} {
		pod := &corev1.Pod{ObjectMeta: meta(name+"-pod", "TaskRun", name), Spec: corev1.PodSpec{
			SchedulingGates: []corev1.PodSchedulingGate{{Name: v1alpha1.SchedulingGate}},
			Containers:      []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: Resources("cpu=1")}}},
		}}
		objects, pods = append(objects, &slim.TaskRun{ObjectMeta: meta(name, "PipelineRun", "r")}, pod), append(pods, pod)
	}
	return objects, pods
}

func decide(t *testing.T, objects []client.Object, unseen view.Unseen) (view.Run, gate.Decision) {
	t.Helper()
	g := NewWithT(t)
	scheme, _ := view.NewScheme()
	reader, runs, err := view.Snapshot(t.Context(), fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).Build(), client.ObjectKey{Namespace: "ns"})
	g.Expect(err).NotTo(HaveOccurred())
	wl, _, err := reader.Workloads(t.Context(), client.ObjectKeyFromObject(runs[0]), runs[0])
	g.Expect(err).NotTo(HaveOccurred())
	run, err := reader.Run(t.Context(), runs[0], wl, unseen)
	g.Expect(err).NotTo(HaveOccurred())
	return run, gate.Decide(&run.State)
}

func TestAStaleCacheDoesNotGiveTheLastShareTwice(t *testing.T) {
	g := NewWithT(t)
	objects, pods := waves(t)
	// The second cell's pod is seen first, and takes the share.
	run, decision := decide(t, slices.Concat(objects[:2], objects[4:]), view.Unseen{})
	g.Expect(decision.Start).To(ConsistOf(HaveField("Pod", "a-1-pod")))
	placed := run.Pods["a-1-pod"].DeepCopy()
	placed.Spec.SchedulingGates, placed.Labels["kueue.x-k8s.io/podset"] = nil, "main"

	// The cache then shows both pods gated.
	_, forgetful := decide(t, objects, view.Unseen{})
	g.Expect(forgetful.Start).To(ConsistOf(HaveField("Pod", "a-0-pod")), "this is the overrun to prevent")
	unseen := view.Unseen{Started: map[types.UID]*corev1.Pod{placed.UID: placed}}
	_, decision = decide(t, objects, unseen)
	g.Expect(decision.Start).To(BeEmpty())
	g.Expect(decision.Active).To(BeTrue())

	pods[1].Spec.SchedulingGates, pods[1].Labels["kueue.x-k8s.io/podset"] = nil, "main"
	_, decision = decide(t, objects, unseen)
	g.Expect(decision.Start).To(BeEmpty())
	g.Expect(unseen.Started).To(BeEmpty(), "the cache has caught up")
}

func TestNothingStartsOnQuotaThatIsGone(t *testing.T) {
	for name, change := range map[string]func(*kueue.Workload){
		"deactivated": func(wl *kueue.Workload) { wl.Spec.Active = new(false) },
		"requeued":    func(wl *kueue.Workload) { wl.Status = kueue.WorkloadStatus{} },
		"returned":    func(wl *kueue.Workload) { wl.Status.ReclaimablePods = []kueue.ReclaimablePod{{Name: "main", Count: 1}} },
		"finished": func(wl *kueue.Workload) {
			wl.Status.Conditions = append(wl.Status.Conditions, metav1.Condition{Type: kueue.WorkloadFinished, Status: metav1.ConditionTrue})
		},
		"admitted elsewhere": func(wl *kueue.Workload) {
			wl.Status.Admission.PodSetAssignments = []kueue.PodSetAssignment{{Flavors: map[corev1.ResourceName]kueue.ResourceFlavorReference{"cpu": "other"}}}
		},
	} {
		objects, _ := waves(t)
		change(objects[1].(*kueue.Workload))
		_, decision := decide(t, objects, view.Unseen{})
		NewWithT(t).Expect(decision.Start).To(BeEmpty(), name)
	}
}

func TestAWorkloadThatWaitsIsReadAsItWasStored(t *testing.T) {
	objects, _ := waves(t)
	stored := objects[1].(*kueue.Workload)
	stored.Status, stored.Annotations = kueue.WorkloadStatus{}, Pairs("a=b")
	run, _ := decide(t, objects, view.Unseen{})
	NewWithT(t).Expect(run.Workload.Annotations).To(Equal(stored.Annotations))
	NewWithT(t).Expect(run.Workload.Spec).To(BeComparableTo(stored.Spec))
}

func TestUpdatesThatChangeNothingReadAreDropped(t *testing.T) {
	g := NewWithT(t)
	going := &slim.TaskRun{Status: slim.Outcome{Conditions: []slim.Condition{{Type: "Succeeded", Status: "Unknown", Reason: "Running"}}}}
	ended := &slim.TaskRun{Status: slim.Outcome{Conditions: []slim.Condition{{Type: "Succeeded", Status: "True"}}}}
	g.Expect(view.ChangedWhatIsRead(event.UpdateEvent{ObjectOld: &slim.TaskRun{}, ObjectNew: going})).To(BeFalse())
	g.Expect(view.ChangedWhatIsRead(event.UpdateEvent{ObjectOld: going, ObjectNew: ended})).To(BeTrue())
	touched, admitted := &kueue.Workload{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "2"}}, &kueue.Workload{Status: kueue.WorkloadStatus{Admission: &kueue.Admission{}}}
	g.Expect(view.ChangedWhatIsRead(event.UpdateEvent{ObjectOld: &kueue.Workload{}, ObjectNew: touched})).To(BeFalse())
	g.Expect(view.ChangedWhatIsRead(event.UpdateEvent{ObjectOld: touched, ObjectNew: admitted})).To(BeTrue())
}
