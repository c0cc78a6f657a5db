package stock

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
	"github.com/tekqueue/tekqueue/test/sandbox"
)

// threeStages is a low-priority run whose first two tasks wait to be finished.
func threeStages() *RunBuilder {
	return Run("low", Task("one", "cpu=4").Blocks(), Task("two", "cpu=4").After("one").Blocks(), Task("three", "cpu=4").After("two")).
		Finally(Task("cleanup", "cpu=1")).Priority(Low)
}

func urgent(name string) *RunBuilder {
	return Run(name, Task("hurry", "cpu=4").Blocks()).Priority(High)
}

func awaitPaused(w *World) {
	GinkgoHelper()
	Eventually(func() map[string]string { return w.Run("low").Annotations }).Should(HaveKey(v1alpha1.PausedAnnotation))
}

var _ = Describe("Eviction", func() {
	expectEachTaskRanOnce := func(w *World, pauses int) {
		GinkgoHelper()
		w.AwaitSuccess("low")
		var tasks []string
		for _, pod := range w.Pods().Of("low") {
			tasks = append(tasks, pod.Task())
		}
		Expect(tasks).To(Equal([]string{"one", "two", "three", "cleanup"}))
		Eventually(w.EventsOf).WithArguments("low", v1alpha1.ReasonResumed).Should(HaveLen(pauses))
		Expect(w.EventsOf("low", v1alpha1.ReasonPaused)).To(And(HaveLen(pauses), HaveEach(ContainSubstring("Its timeout keeps counting, and ends it at 20"))))
	}
	// yieldTo has the low run finish a task and then wait for another run.
	yieldTo := func(w *World, other *RunBuilder, running, next string) {
		GinkgoHelper()
		w.AwaitRunning("low", running, 1)
		w.Submit(other)
		awaitPaused(w)
		w.ExpectStill(0, other.Name)
		w.Finish("low", running)
		w.AwaitRunning(other.Name, "hurry", 1)
		w.ExpectStill(0, "low", next)
		w.Finish(other.Name, "hurry")
		w.AwaitSuccess(other.Name)
	}

	It("pauses a preempted run between tasks and resumes it, twice in a row", func() {
		w := NewWorld(Queue("amd64", "cpu=4"))
		w.Submit(threeStages())
		yieldTo(w, urgent("first"), "one", "two")
		yieldTo(w, urgent("second"), "two", "three")
		expectEachTaskRanOnce(w, 2)
	})

	It("gives borrowed quota back to its cohort", func() {
		w := NewWorld(Queue("amd64", "cpu=0").In("shared"))
		w.AddQueue("owner", Queue("amd64", "cpu=4").In("shared"))
		w.Submit(threeStages())
		yieldTo(w, urgent("owner").Queue("owner").Priority(Low), "one", "two")
		w.Finish("low", "two")
		expectEachTaskRanOnce(w, 1)
	})

	DescribeTable("pauses and resumes", func(evict, restore func(*World)) {
		w := NewWorld(Queue("amd64", "cpu=4"))
		w.Submit(threeStages())
		w.AwaitRunning("low", "one", 1)
		evict(w)
		awaitPaused(w)
		w.Finish("low", "one")
		if restore != nil {
			Eventually(w.Usage).Should(BeEmpty())
			w.ExpectStill(0, "low", "two")
			restore(w)
		}
		w.Finish("low", "two")
		expectEachTaskRanOnce(w, 1)
	},
		Entry("for a drained ClusterQueue", func(w *World) { w.SetStopPolicy(kueue.HoldAndDrain) }, func(w *World) { w.SetStopPolicy(kueue.None) }),
		Entry("for deactivation", func(w *World) { w.SetActive("low", false) }, func(w *World) { w.SetActive("low", true) }),
		Entry("for a deleted Workload", func(w *World) { Delete(w.Workload("low")) }, nil),
	)

	It("asks only for what is left when its Workload is deleted", func() {
		w := NewWorld(Queue("amd64", "cpu=4"))
		run := Run("low", Task("big", "cpu=4").Blocks(), Task("small", "cpu=1").After("big").Blocks())
		pipeline := run.Extract("pipeline")
		w.Create(pipeline)
		w.Submit(run)
		w.AwaitRunning("low", "big", 1)
		Delete(pipeline)
		Delete(w.Workload("low"))
		awaitPaused(w)
		w.Finish("low", "big")
		w.AwaitRunning("low", "small", 1)
		Eventually(w.Usage).Should(ConsistOf("amd64 cpu=1"))
	})

	It("lets a task that fails during the drain have its retry", func() {
		w := NewWorld(Queue("amd64", "cpu=4"))
		w.Submit(Run("low", Task("one", "cpu=4").FailsAtFirst().Blocks(), Task("two", "cpu=4").After("one")).Priority(Low))
		w.AwaitRunning("low", "one", 1)
		w.Submit(urgent("high"))
		awaitPaused(w)
		w.Finish("low", "one")
		w.Finish("low", "one")
		w.Finish("high", "hurry")
		w.AwaitSuccess("high", "low")
	})

	DescribeTable("resumes on another flavor", func(tied bool) {
		w := NewWorld(Queue("amd64", "cpu=4", "general", "cpu=4"))
		one, two := Task("one", "cpu=4").Blocks(), Task("two", "cpu=4").After("one")
		if tied {
			one, two = one.Mounts("src"), two.Mounts("src")
		}
		run := Run("low", one, two).Priority(Low)
		if tied {
			run.Volume("src", corev1.ReadWriteOnce, sandbox.LocalStorageClass)
		}
		w.Submit(run)
		w.AwaitRunning("low", "one", 1)
		w.Submit(urgent("high").Template(Selecting("node-type=amd64")))
		awaitPaused(w)
		w.Finish("low", "one")
		w.AwaitRunning("high", "hurry", 1)
		pool := "general"
		if tied {
			w.AwaitEvent("low", v1alpha1.ReasonRequeued, "ties it")
			w.ExpectStill(0, "low", "two")
			w.Finish("high", "hurry")
			pool = "amd64"
		}
		w.AwaitSuccess("low")
		Expect(w.Pods().Of("low", "one", "two").Placements()).To(ConsistOf("one@amd64", "two@"+pool))
	}, Entry("when it is free to", false), Entry("unless a volume ties it to its nodes", true))

	It("ends the run through finally under onEviction: cancel", func() {
		w := NewWorld(Queue("amd64", "cpu=4"))
		w.Submit(threeStages().Annotate(v1alpha1.OnEvictionAnnotation, "cancel"))
		w.AwaitRunning("low", "one", 1)
		w.Submit(urgent("high"))
		Expect(w.Outcome("low")).To(Equal("Cancelled"))
		w.AwaitRunning("high", "hurry", 1)
		Expect(w.Pods().Of("low").Placements()).To(ConsistOf("one@amd64", "cleanup@amd64"))
		w.AwaitEvent("low", v1alpha1.ReasonCancelled, "CancelledRunFinally")
	})

	DescribeTable("cancels outright when the quota is already gone", func(run *RunBuilder, evict func(*World)) {
		w := NewWorld(Queue("amd64", "cpu=4"))
		w.Submit(run)
		w.AwaitRunning("low", "one", 1)
		evict(w)
		Expect(w.Outcome("low")).To(Equal("Cancelled"))
		Expect(w.Pods().Started()).To(HaveLen(1))
	},
		Entry("on deactivation under onEviction: cancel", threeStages().Annotate(v1alpha1.OnEvictionAnnotation, "cancel"), func(w *World) { w.SetActive("low", false) }),
		Entry("past Kueue's maximum execution time", threeStages().Label("kueue.x-k8s.io/max-exec-time-seconds", "15"), func(*World) {}),
	)
})
