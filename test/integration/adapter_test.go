package integration

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
	"github.com/tekqueue/tekqueue/test/specs"
)

var _ = Describe("The adapter", func() {
	// started returns the first version of the run that was not pending.
	started := func(w *World) (run *tektonv1.PipelineRun) {
		GinkgoHelper()
		Eventually(func() *tektonv1.PipelineRun {
			for _, change := range w.Changes() {
				if version, ok := change.Object.(*tektonv1.PipelineRun); ok && !version.IsPending() && run == nil {
					run = version
				}
			}
			return run
		}).ShouldNot(BeNil())
		return run
	}

	It("writes a flavor into the pod template in the patch that unsuspends", func() {
		w := NewWorld(Queue("gpu-flavor", "cpu=8 nvidia.com/gpu=2"))
		w.Submit(specs.GPURun())
		Expect(w.Asked("gpu")).To(Equal([]string{"amd64: cpu=1", "amd64-2: cpu=2 nvidia.com/gpu=1"}))
		Expect(w.Workload("gpu").Spec.PodSets[0].Template.Spec.NodeSelector).To(HaveKeyWithValue("kubernetes.io/os", "linux"))
		Expect(w.Run("gpu").IsPending()).To(BeTrue())

		admit(w, "gpu", []string{"gpu-flavor", "gpu-flavor"})
		run := started(w)
		specs.ExpectGPUTemplate(run.Spec.TaskRunTemplate.PodTemplate)
		Expect(run.Spec.TaskRunSpecs).To(Equal(specs.GPURun().Spec.TaskRunSpecs))
		Expect(run.Spec.PipelineSpec.Tasks).To(HaveLen(2))
		Expect(run.Generation).To(BeEquivalentTo(2))
		w.AwaitCondition("gpu", kueue.WorkloadPodsReady, metav1.ConditionTrue)
	})

	DescribeTable("asks for a PodSet for each architecture", func(run func() client.Object) {
		w := NewWorld(Queue("amd64", "cpu=8", "arm64", "cpu=8"))
		w.Create(run())
		Expect(w.Asked("matrix")).To(Equal([]string{"amd64: cpu=2", "arm64: cpu=2"}))
		for _, podSet := range w.Workload("matrix").Spec.PodSets {
			Expect(podSet.Template.Spec.NodeSelector).To(Equal(Pairs("kubernetes.io/arch=" + string(podSet.Name))))
		}
		admit(w, "matrix", []string{"amd64", "arm64"})
		specs.ExpectMatrixTemplate(started(w).Spec.TaskRunTemplate.PodTemplate)
	}, specs.MatrixVariants())

	It("only requeues a run that is evicted before it starts", func() {
		w := NewWorld(Queue("amd64", "cpu=8"))
		w.Submit(Run("early", Task("a", "cpu=1")).Finally(Task("cleanup")).Annotate("tekqueue.dev/on-eviction", "cancel"))
		admit(w, "early", []string{"amd64"}, kueue.WorkloadEvicted)
		w.AwaitCondition("early", kueue.WorkloadRequeued, metav1.ConditionTrue)
		w.AwaitCondition("early", kueue.WorkloadQuotaReserved, metav1.ConditionFalse)
		Expect(w.Run("early").IsPending()).To(BeTrue())
		Expect(w.Run("early").Generation).To(BeEquivalentTo(1))
	})

	It("fails a run whose admission check contradicts its flavor", func() {
		w := NewWorld(Queue("amd64", "cpu=8"))
		w.Submit(Run("torn", Task("a", "cpu=1")))
		patch := `{"status":{"admissionChecks":[{"name":"c","state":"Ready","message":"","lastTransitionTime":"2030-01-01T00:00:00Z",` +
			`"podSetUpdates":[{"name":"amd64","nodeSelector":{"node-type":"other"}}]}]}}`
		Expect(Client.Status().Patch(context.Background(), w.Workload("torn").DeepCopy(), client.RawPatch(types.MergePatchType, []byte(patch)))).To(Succeed())
		admit(w, "torn", []string{"amd64"})
		Expect(w.Outcome("torn")).To(Equal("Failed"))
		Expect(w.Run("torn").Status.Conditions[0].Message).To(ContainSubstring("conflict for nodeSelector"))
	})

	It("does not say again, after a restart, why the runs in a long queue wait", Serial, func(ctx context.Context) {
		w := NewWorld(Queue("amd64", "cpu=8"))
		refuse := func(run string, ago time.Duration) {
			wl := w.Workload(run).DeepCopy()
			wl.Status.Conditions = []metav1.Condition{{
				Type: kueue.WorkloadQuotaReserved, Status: metav1.ConditionFalse, Reason: "Pending", Message: "no room", LastTransitionTime: metav1.NewTime(time.Now().Add(-ago)),
			}}
			Expect(Client.Status().Update(ctx, wl)).To(Succeed())
		}
		w.Submit(Run("old", Task("a", "cpu=1")), Run("new", Task("a", "cpu=1")))
		refuse("old", time.Hour)
		w.AwaitEvent("old", v1alpha1.ReasonQueued)
		w.Workload("new")
		Sandbox.Tekqueue().Kill()
		refuse("new", -time.Hour)
		Expect(Sandbox.Tekqueue().Resume(ctx)).To(Succeed())
		w.AwaitEvent("new", v1alpha1.ReasonQueued)
		Consistently(w.EventsOf).WithArguments("old", v1alpha1.ReasonQueued).Should(HaveLen(1))
	})

	It("plans a waiting run again when its queue appears or changes, and keeps its turn", func() {
		w := NewWorld(nil)
		w.Submit(Run("wide", Task("a", "cpu=2 memory=1Gi").Over("n", "1", "2", "3", "4")))
		w.AwaitEvent("wide", "Inadmissible", `LocalQueue "builds"`)
		first := w.Workload("wide").UID

		w.AddQueue(LocalQueue, Queue("arm64", "cpu=16"))
		Eventually(w.Asked).WithArguments("wide").Should(Equal([]string{"main: cpu=8"}))
		Patch(w.ClusterQueue(), `{"spec":{"resourceGroups":[{"coveredResources":["cpu"],"flavors":[{"name":"arm64","resources":[{"name":"cpu","nominalQuota":5}]}]}]}}`)
		Eventually(w.Asked).WithArguments("wide").Should(Equal([]string{"main: cpu=4"}))
		Expect(w.Workload("wide").UID).To(Equal(first))
	})
})
