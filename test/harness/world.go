package harness

import (
	"context"
	"fmt"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/test/builder"
)

// A World is one spec's namespace.
type World struct {
	history
	Namespace string
	// Unmetered turns the overrun check off, for specs in which pods are not counted by design.
	Unmetered bool

	queues []*kueue.ClusterQueue
}

// NewWorld makes a namespace whose LocalQueue leads to the given queue, if any.
func NewWorld(queue *builder.QueueBuilder) *World {
	GinkgoHelper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "spec-"}}
	Expect(Client.Create(ctx, namespace)).To(Succeed())
	w := &World{Namespace: namespace.Name}
	recording, stop := context.WithCancel(ctx)
	w.record(recording, w.Namespace, namespace.ResourceVersion)
	DeferCleanup(stop)
	if !Cluster.CRDsOnly {
		DeferCleanup(w.audit)
		// Tekton fails a task whose service account is not there yet.
		Eventually(func() error { return Client.Get(ctx, w.Key("default"), &corev1.ServiceAccount{}) }).Should(Succeed())
	}
	if queue != nil {
		w.AddQueue(builder.LocalQueue, queue)
	}
	return w
}

// Key names an object in the namespace.
func (w *World) Key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: w.Namespace, Name: name}
}

// AddQueue adds a LocalQueue and its ClusterQueue, which is named <namespace>-<name>.
func (w *World) AddQueue(name string, queue *builder.QueueBuilder) {
	GinkgoHelper()
	queue.Name = w.Namespace + "-" + name
	if queue.Spec.CohortName != "" {
		queue.In(w.Namespace)
	}
	Expect(Client.Create(ctx, queue.ClusterQueue)).To(Succeed())
	w.queues = append(w.queues, queue.ClusterQueue)
	local := &kueue.LocalQueue{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: kueue.LocalQueueSpec{ClusterQueue: kueue.ClusterQueueReference(queue.Name)}}
	w.Create(local)
	if !Cluster.CRDsOnly {
		Eventually(func(g Gomega) {
			g.Expect(Client.Get(ctx, w.Key(name), local)).To(Succeed())
			g.Expect(local.Status.Conditions).To(ContainElement(HaveField("Status", metav1.ConditionTrue)))
		}).Should(Succeed())
	}
}

// Create puts objects in the namespace.
func (w *World) Create(objects ...client.Object) {
	GinkgoHelper()
	for _, object := range objects {
		Expect(w.TryCreate(object)).To(Succeed())
	}
}

// TryCreate puts an object in the namespace.
func (w *World) TryCreate(object client.Object) error {
	object.SetNamespace(w.Namespace)
	return Client.Create(ctx, object)
}

// Submit creates runs.
func (w *World) Submit(runs ...*builder.RunBuilder) {
	GinkgoHelper()
	for _, run := range runs {
		w.Create(run.PipelineRun)
	}
}

// audit ends every spec: nothing ran without quota, and deleting the runs leaves nothing behind.
func (w *World) audit() {
	if CurrentSpecReport().Failed() {
		w.describe()
	}
	Expect(Client.DeleteAllOf(ctx, &tektonv1.PipelineRun{}, client.InNamespace(w.Namespace))).To(Succeed())
	Eventually(w.Workloads).Should(BeEmpty(), "a Workload or its finalizer leaked")
	Eventually(w.Usage).Should(BeEmpty(), "quota leaked")
	Eventually(func() Lives {
		return w.Pods().Where(func(l Life) bool { return l.Ended == 0 })
	}).Should(BeEmpty(), "a pod outlived its run")

	var nodes corev1.NodeList
	Expect(Client.List(ctx, &nodes)).To(Succeed())
	judge := Judge{Flavors: builder.Flavors(), Nodes: nodes.Items}
	for _, queue := range w.queues {
		for _, group := range queue.Spec.ResourceGroups {
			judge.Covered = append(judge.Covered, group.CoveredResources...)
		}
		Expect(Client.Delete(ctx, queue)).To(Succeed())
	}
	if !w.Unmetered {
		Expect(judge.Overruns(w.Changes(), w.Pods())).To(BeEmpty())
	}
}

func (w *World) describe() {
	var runs tektonv1.PipelineRunList
	_ = Client.List(ctx, &runs, client.InNamespace(w.Namespace))
	for _, run := range runs.Items {
		GinkgoWriter.Printf("run %s %q %v\n  %s\n", run.Name, run.Spec.Status, run.Status.Conditions, strings.Join(w.Events(run.Name), "\n  "))
	}
	var taskRuns tektonv1.TaskRunList
	_ = Client.List(ctx, &taskRuns, client.InNamespace(w.Namespace))
	for _, taskRun := range taskRuns.Items {
		GinkgoWriter.Println("taskrun", taskRun.Name, taskRun.Spec.Status, taskRun.Status.Conditions)
	}
	for _, wl := range w.Workloads() {
		GinkgoWriter.Println("workload", wl.Name, Reserved(&wl), wl.Status.ReclaimablePods)
		for _, c := range wl.Status.Conditions {
			GinkgoWriter.Println("  ", c.Type, c.Status, c.Message)
		}
	}
	for _, pod := range w.Pods() {
		GinkgoWriter.Println("pod", pod.Name, pod.Status.Phase, pod.Spec.NodeName, pod.Spec.SchedulingGates, pod.Ungated, pod.Ended)
	}
	log, _ := os.ReadFile(Cluster.Log)
	for line := range strings.Lines(string(log)) {
		if strings.Contains(line, w.Namespace) {
			fmt.Fprint(GinkgoWriter, line)
		}
	}
}
