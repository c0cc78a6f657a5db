package stock

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
	"github.com/tekqueue/tekqueue/test/sandbox/script"
)

var _ = Describe("Giving quota back", func() {
	It("admits a waiting run as soon as the heavy stage ends", func() {
		w := NewWorld(Queue("amd64", "cpu=8"))
		w.Submit(Run("first", Task("build", "cpu=8").Blocks(), Task("test", "cpu=1").After("build").Blocks()))
		w.AwaitRunning("first", "build", 1)
		w.Submit(Run("second", Task("build", "cpu=4").Blocks()))
		w.ExpectStill(0, "second")

		w.Finish("first", "build")
		ended := time.Now()
		w.AwaitRunning("second", "build", 1)
		AddReportEntry("from the build's end to the next run's pod", time.Since(ended))
		w.AwaitRunning("first", "test", 1)
		Eventually(w.Usage).Should(ConsistOf("amd64 cpu=5"))
	})

	It("frees one architecture while another still builds", func() {
		w := NewWorld(Queue("amd64", "cpu=4", "arm64", "cpu=4"))
		w.Submit(Run("both", Task("build", "cpu=4").Over("arch", "amd64", "arm64").Blocks()))
		End(w.AwaitRunning("both", "build", 2).Where(func(l Life) bool { return l.Pool() == "amd64" })...)
		Eventually(w.Usage).Should(ConsistOf("arm64 cpu=4"))
		w.Submit(Run("next", Task("build", "cpu=4")))
		w.AwaitSuccess("next")
		w.Finish("both", "build")
		w.AwaitSuccess("both")
	})

	It("frees a skipped task's quota, and keeps room for finally", func() {
		w := NewWorld(Queue("amd64", "cpu=8"))
		w.Submit(Run("guarded", Task("heavy", "cpu=7").Skipped(), Task("light", "cpu=1").Blocks()).Finally(Task("report", "cpu=2")))
		Expect(w.Asked("guarded")).To(Equal([]string{"amd64: cpu=8"}))
		w.AwaitRunning("guarded", "light", 1)
		Eventually(w.Usage).Should(ConsistOf("amd64 cpu=2"))

		w.Submit(Run("rest", Task("a", "cpu=6").Blocks()))
		w.AwaitRunning("rest", "a", 1)
		w.Finish("guarded", "light")
		w.AwaitSuccess("guarded")
		Expect(w.Pods().Of("guarded").Placements()).To(ConsistOf("light@amd64", "report@amd64"))
	})

	It("keeps room for a retry", func() {
		w := NewWorld(Queue("amd64", "cpu=4"))
		w.Submit(Run("flaky", Task("a", "cpu=3").Sidecar("cpu=1").FailsAtFirst().Lasts(time.Second)))
		w.AwaitCondition("flaky", kueue.WorkloadAdmitted, metav1.ConditionTrue)
		w.Submit(Run("waiting", Task("a", "cpu=4")))
		w.AwaitSuccess("flaky", "waiting")
		attempts := w.Pods().Of("flaky")
		Expect(attempts).To(HaveLen(2))
		Expect(w.Pods().Of("waiting")[0].Ungated).To(BeNumerically(">", attempts[1].Ended))
	})

	It("holds a declared amount until the run ends", func() {
		w := NewWorld(Queue("amd64", "cpu=8").Group("anywhere", "vm=2"))
		w.Submit(Run("declared", Task("build", "cpu=6"), Task("test", "cpu=1").After("build").Blocks()).
			Annotate(v1alpha1.RequestsAnnotationPrefix+"cpu", "3").Annotate(v1alpha1.RequestsAnnotationPrefix+"vm", "2"))
		w.AwaitRunning("declared", "test", 1)
		Eventually(w.Usage).Should(ConsistOf("amd64 cpu=3", "anywhere vm=2"))
	})

	It("holds a sidecar's quota until its pod ends, and ends one that never stops", SpecPriority(1), func() {
		w := NewWorld(Queue("amd64", "cpu=2"))
		w.Submit(Run("stuck", Task("a", "cpu=1").Sidecar("cpu=1").Annotate(script.StuckSidecarsAnnotation, "true")))
		w.AwaitSuccess("stuck")
		w.Submit(Run("next", Task("a", "cpu=1")))
		w.ExpectStill(0, "next")
		Expect(w.Usage()).To(ConsistOf("amd64 cpu=2"))

		w.AwaitEvent("stuck", v1alpha1.ReasonSidecarStuck, `task "a"`)
		w.AwaitSuccess("next")
		Expect(w.Pods().MostAtOnce()).To(Equal(1))
	})
})
