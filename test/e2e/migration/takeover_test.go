package migration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
)

var _ = Describe("Taking over a live cluster", Serial, func() {
	// asTektonKueue submits a run with the Workload that tekton-kueue makes for it.
	asTektonKueue := func(w *World, run *RunBuilder) {
		w.Submit(run.Pending())
		w.Create(&kueue.Workload{
			ObjectMeta: metav1.ObjectMeta{
				Name: "pipelinerun-" + run.Name + "-abcde", Finalizers: []string{kueue.ResourceInUseFinalizerName},
				OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(run.PipelineRun, tektonv1.SchemeGroupVersion.WithKind("PipelineRun"))},
			},
			Spec: kueue.WorkloadSpec{QueueName: LocalQueue, PodSets: []kueue.PodSet{{Name: "pod-set-1", Count: 1, Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
				Containers: []corev1.Container{{Name: "dummy", Image: "dummy", Resources: corev1.ResourceRequirements{Requests: Resources("tekton.dev/pipelineruns=1")}}},
			}}}}},
		})
	}

	It("neither loses, stops nor charges twice what was queued or started", func() {
		w := declaredWorld("arm64", "tekton.dev/pipelineruns=1")
		Sandbox.Tekqueue().Kill()
		webhooks := &admissionregistrationv1.MutatingWebhookConfiguration{}
		Expect(Client.Get(ctx, client.ObjectKey{Name: "tekqueue"}, webhooks)).To(Succeed())
		Delete(webhooks)
		Eventually(func() error {
			probe := Run("probe", Task("a"))
			probe.Namespace = w.Namespace
			return Client.Create(ctx, probe.PipelineRun, client.DryRunAll)
		}).Should(Succeed())

		asTektonKueue(w, Run("started", Task("one").Mounts("src").Blocks(), Task("two").Mounts("src").After("one")).Volume("src", corev1.ReadWriteOnce))
		w.AwaitCondition("started", kueue.WorkloadAdmitted, metav1.ConditionTrue)
		w.SetStatus("started", "")
		w.AwaitRunning("started", "one", 1)
		asTektonKueue(w, Run("queued", Task("one")))
		before := []types.UID{w.Workload("queued").UID, w.Workload("started").UID}

		webhooks.ResourceVersion = ""
		Expect(Client.Create(ctx, webhooks)).To(Succeed())
		Expect(Sandbox.Tekqueue().Resume(ctx)).To(Succeed())
		w.AwaitCondition("started", kueue.WorkloadPodsReady, metav1.ConditionTrue)
		w.ExpectStill(0, "queued")
		Expect(w.Usage()).To(ConsistOf("arm64 tekton.dev/pipelineruns=1"))
		w.Finish("started", "one")
		w.AwaitSuccess("started", "queued")

		Expect(w.Workloads()).To(HaveExactElements(HaveField("UID", before[0]), HaveField("UID", before[1])))
		Expect(w.Pods().Of("started").Placements()).To(ConsistOf("assistant@general", "one@general", "two@general"), "it goes on where it began")
		Expect(w.Pods().Of("queued").Placements()).To(ConsistOf("one@arm64"))
		Expect(w.EventsOf("started", v1alpha1.ReasonPaused)).To(BeEmpty())
	})
})
