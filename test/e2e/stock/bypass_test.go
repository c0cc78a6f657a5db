package stock

import (
	"encoding/json"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/status"
	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
)

var _ = Describe("Getting round the queue", func() {
	const queueLabel = "kueue.x-k8s.io/queue-name"
	// full has a run that holds all of the quota.
	full := func() *World {
		w := NewWorld(Queue("amd64", "cpu=2"))
		w.Submit(Run("owner", Task("a", "cpu=2").Blocks()))
		w.AwaitRunning("owner", "a", 1)
		return w
	}
	expectWaitsItsTurn := func(w *World) {
		GinkgoHelper()
		w.ExpectStill(0, "eager")
		w.Finish("owner", "a")
		w.AwaitSuccess("eager")
		Expect(w.Pods().Of("eager").Placements()).To(ConsistOf("a@amd64"))
	}

	DescribeTable("gains nothing by", func(patch func(owner *tektonv1.PipelineRun) string) {
		w := full()
		w.Submit(Run("eager", Task("a", "cpu=2")))
		w.Workload("eager")
		Patch(w.Run("eager"), "%s", patch(w.Run("owner")))
		Expect(w.Run("eager").IsPending()).To(BeTrue())
		expectWaitsItsTurn(w)
	},
		Entry("clearing Pending", func(*tektonv1.PipelineRun) string { return `{"spec":{"status":null}}` }),
		Entry("dropping the labels", func(*tektonv1.PipelineRun) string { return `{"metadata":{"labels":null},"spec":{"status":null}}` }),
		Entry("forging a placement", func(owner *tektonv1.PipelineRun) string {
			return fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}},"spec":{"status":null}}`, v1alpha1.PlacementAnnotation, owner.Annotations[v1alpha1.PlacementAnnotation])
		}),
	)

	It("gains nothing by copying a running run", func() {
		w := full()
		copied := Run("eager", Task("a", "cpu=2"))
		copied.Labels, copied.Annotations = w.Run("owner").Labels, w.Run("owner").Annotations
		w.Submit(copied)
		Expect(copied.Annotations).NotTo(HaveKey(v1alpha1.PlacementAnnotation))
		expectWaitsItsTurn(w)
	})

	It("gains nothing by claiming a parent", func() {
		w := full()
		w.Submit(Run("ended", Task("a")))
		w.AwaitSuccess("ended")
		child := Run("eager", Task("a", "cpu=2")).Label(v1alpha1.ManagedLabel, "true")
		child.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(w.Run("ended"), tektonv1.SchemeGroupVersion.WithKind("PipelineRun"))}
		w.Submit(child)
		Eventually(func() Lives { return w.Pods().Of("eager") }).Should(HaveLen(1))
		w.ExpectStill(0, "eager")
	})

	It("may change queue while it waits, and not once it runs", func() {
		w := full()
		w.AddQueue("other", Queue("arm64", "cpu=2"))
		w.Submit(Run("mover", Task("a", "cpu=2")))
		w.Workload("mover")
		for _, run := range []string{"mover", "owner"} {
			Patch(w.Run(run), `{"metadata":{"labels":{%q:"other"}}}`, queueLabel)
		}
		w.AwaitSuccess("mover")
		Expect(w.Pods().Of("mover").Placements()).To(ConsistOf("a@arm64"))
		Expect(w.Run("owner").Labels).To(HaveKeyWithValue(queueLabel, LocalQueue))
	})

	It("gains nothing by overriding labels in taskRunSpecs", func() {
		w := NewWorld(Queue("arm64", "cpu=2"))
		w.Submit(Run("sly", Task("small", "cpu=100m"), Task("a", "cpu=2").After("small").Over("n", "1", "2", "3").Lasts(time.Second)).
			Override(tektonv1.PipelineTaskRunSpec{PipelineTaskName: "a", Metadata: &tektonv1.PipelineTaskMetadata{Labels: map[string]string{
				queueLabel: "elsewhere", v1alpha1.ManagedLabel: "false", v1alpha1.HoldLabel: "", v1alpha1.RunUIDLabel: "other",
				"kueue.x-k8s.io/podset": "other", "tekton.dev/pipelineRun": "other", "tekton.dev/pipelineTask": "small",
			}}}))
		w.AwaitSuccess("sly")
		Expect(w.Pods()).To(And(HaveLen(4), HaveEach(HaveField("Pool()", "arm64"))))
		Expect(w.Pods().MostAtOnce()).To(Equal(1))
	})

	It("keeps an author's hold, which Pipelines-as-Code lifts with a merge patch", func() {
		w := NewWorld(nil)
		w.AddQueue("default", Queue("amd64", "cpu=2"))
		w.Submit(Run("owner", Task("a", "cpu=2").Blocks()).Queue(""))
		w.AwaitRunning("owner", "a", 1)
		w.Submit(Run("eager", Task("a", "cpu=2")).Queue("").Pending().Label("pipelinesascode.tekton.dev/state", "queued"))
		w.AwaitEvent("eager", v1alpha1.ReasonHeld, "spec.status is cleared")
		Consistently(w.Workloads).Should(HaveLen(1))

		Patch(w.Run("eager"), `{"metadata":{"labels":{"pipelinesascode.tekton.dev/state":"started"}},"spec":{"status":""}}`)
		Expect(w.Run("eager").IsPending()).To(BeTrue())
		Expect(w.Run("eager").Labels).To(HaveKeyWithValue("pipelinesascode.tekton.dev/state", "started"))
		expectWaitsItsTurn(w)
		Expect(w.EventsOf("eager", v1alpha1.ReasonHeld)).To(HaveLen(1))
	})

	It("places child runs and charges them once, and pauses them with their parent", func() {
		w := NewWorld(Queue("amd64", "cpu=4", "arm64", "cpu=4"))
		w.Submit(Run("low", Task("before", "cpu=1"),
			Child("inner", Task("one", "cpu=3").Blocks(), Task("build", "cpu=2").After("one").Over("arch", "amd64", "arm64")).After("before"),
			Task("after", "cpu=1").After("inner")))
		Expect(w.Asked("low")).To(Equal([]string{"amd64: cpu=3", "arm64: cpu=2"}))
		w.AwaitRunning("low-inner", "one", 1)
		for _, name := range []string{"low", "low-inner"} {
			var report status.Report
			Expect(json.Unmarshal(w.Tekqueue(nil, "status", name, "-o", "json"), &report)).To(Succeed())
			Expect(report.Name + ": " + Amounts(report.PodSets[0].InUse)).To(Equal("low: cpu=3"))
		}
		w.SetStopPolicy(kueue.HoldAndDrain)
		Eventually(func() map[string]string { return w.Run("low-inner").Labels }).Should(HaveKey(v1alpha1.HoldLabel))
		w.Finish("low-inner", "one")
		Eventually(w.Usage).Should(BeEmpty())
		w.ExpectStill(0, "low-inner", "build")
		w.SetStopPolicy(kueue.None)
		w.AwaitSuccess("low")
		Expect(w.Pods().Placements()).To(ConsistOf("before@amd64", "one@amd64", "build@amd64", "build@arm64", "after@amd64"))
		Expect(w.Workloads()).To(HaveLen(1))
	})
})
