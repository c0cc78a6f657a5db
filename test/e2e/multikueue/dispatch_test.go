package multikueue

import (
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
	"github.com/tekqueue/tekqueue/test/sandbox/script"
)

var _ = Describe("A run submitted to the hub", Serial, func() {
	var w *World
	BeforeEach(func() {
		hub := Queue("anywhere", "cpu=100")
		hub.Spec.AdmissionChecksStrategy = &kueue.AdmissionChecksStrategy{AdmissionChecks: []kueue.AdmissionCheckStrategyRule{{Name: "worker"}}}
		w = NewWorld(hub)
		queue := Queue("arm64", "cpu=2", "amd64", "cpu=2")
		queue.Name = w.Namespace
		for _, object := range []client.Object{
			&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace}}, queue.ClusterQueue,
			&kueue.LocalQueue{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: LocalQueue}, Spec: kueue.LocalQueueSpec{ClusterQueue: kueue.ClusterQueueReference(w.Namespace)}},
		} {
			Expect(worker.Client.Create(ctx, object)).To(Succeed())
		}
		DeferCleanup(func() { Expect(w.Pods()).To(BeEmpty(), "the hub makes no pods") })
	})
	running := func() (pods []corev1.Pod) {
		var list corev1.PodList
		Expect(worker.Client.List(ctx, &list, client.InNamespace(w.Namespace), client.MatchingFields{"status.phase": "Running"})).To(Succeed())
		return list.Items
	}
	end := func(pods []corev1.Pod) {
		for _, pod := range pods {
			patch := client.MergeFrom(pod.DeepCopy())
			pod.Annotations[script.DurationAnnotation] = "0s"
			Expect(worker.Client.Patch(ctx, &pod, patch)).To(Succeed())
		}
	}
	reason := func(run string) string { return w.Run(run).Status.GetCondition(apis.ConditionSucceeded).GetReason() }
	multiArch := func(name string) *RunBuilder {
		return Run(name, Task("build", "cpu=2").Over("arch", "amd64", "arm64").Blocks(), Task("push", "cpu=1").After("build"))
	}

	It("runs on the worker's flavors, and shows its status on the hub", func() {
		w.Submit(multiArch("first"))
		Eventually(running).Should(ConsistOf(
			And(HaveField("Name", "first-build-0-pod"), HaveField("Spec.NodeName", HavePrefix("amd64-"))),
			And(HaveField("Name", "first-build-1-pod"), HaveField("Spec.NodeName", HavePrefix("arm64-")))))
		Eventually(reason).WithArguments("first").Should(Equal("Running"))
		Expect(w.Run("first").Spec.TaskRunTemplate.PodTemplate).To(BeNil())

		w.Submit(Run("second", Task("a", "cpu=2").Over("arch", "amd64")))
		Eventually(reason).WithArguments("second").Should(Equal("PipelineRunPending"))
		Consistently(reason).WithArguments("second").Should(Equal("PipelineRunPending"))
		end(running())
		w.AwaitSuccess("first", "second")
		Eventually(w.Usage).Should(BeEmpty())
	})

	DescribeTable("stops on the worker", func(stop func()) {
		w.Submit(multiArch("stopped"))
		Eventually(running).Should(HaveLen(2))
		stop()
		Eventually(running).Should(BeEmpty())
		Eventually(w.Usage).Should(BeEmpty())
		var left kueue.WorkloadList
		Eventually(func() ([]kueue.Workload, error) {
			err := worker.Client.List(ctx, &left, client.InNamespace(w.Namespace))
			return left.Items, err
		}).Should(BeEmpty())
	},
		Entry("when it is cancelled", func() {
			w.SetStatus("stopped", tektonv1.PipelineRunSpecStatusCancelled)
			Expect(w.Outcome("stopped")).To(Equal("Cancelled"))
		}),
		Entry("when it is deleted", func() { Delete(w.Run("stopped")) }),
	)

	It("is requeued when its worker is lost, and starts over", func() {
		w.Submit(multiArch("lost"))
		Eventually(running).Should(HaveLen(2))
		Eventually(reason).WithArguments("lost").Should(Equal("Running"))
		before := running()[0].UID
		connect := func(kubeconfig []byte) { Patch(secret, `{"stringData":{"kubeconfig":%q}}`, kubeconfig) }
		good := secret.Data[kueue.MultiKueueConfigSecretKey]
		connect(regexp.MustCompile(`(127.0.0.1):\d+`).ReplaceAll(good, []byte("$1:0")))
		w.AwaitEvent("lost", v1alpha1.ReasonPaused, "starts over")
		Eventually(reason).WithArguments("lost").Should(Equal("PipelineRunPending"))
		Eventually(w.Usage).Should(BeEmpty())

		connect(good)
		Eventually(running).Should(And(HaveLen(2), Not(ContainElement(HaveField("UID", before)))))
		end(running())
		w.AwaitSuccess("lost")
	})
})
