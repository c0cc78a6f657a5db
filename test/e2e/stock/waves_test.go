package stock

import (
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/plan"
	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
)

var _ = Describe("Waves", func() {
	fedByResults := func() *RunBuilder {
		return Run("fed", Task("list", "cpu=100m").Yields("items", "a", "b", "c", "d", "e"),
			Task("each", "cpu=2").OverResult("item", "list", "items").Blocks())
	}
	// drain ends the running cells wave by wave.
	drain := func(w *World, waves ...int) {
		GinkgoHelper()
		for _, size := range waves {
			wave := w.AwaitRunning("fed", "each", size)
			End(wave...)
			Eventually(func() bool {
				return slices.ContainsFunc(w.Pods().Where(Life.Running), func(l Life) bool {
					return slices.ContainsFunc(wave, func(old Life) bool { return old.UID == l.UID })
				})
			}).Should(BeFalse())
		}
		w.AwaitSuccess("fed")
		Expect(w.Pods().Of("fed", "each")).To(HaveLen(5))
	}

	It("runs a five-way matrix from results two at a time on a quota of four", func() {
		w := NewWorld(Queue("amd64", "cpu=4"))
		w.Submit(fedByResults())
		drain(w, 2, 2, 1)
		Expect(w.Pods().MostAtOnce()).To(Equal(2))
		Expect(w.EventsOf("fed", v1alpha1.ReasonTaskWaiting)).To(ConsistOf(ContainSubstring(`Task "each" waits for room in PodSet amd64`)))
	})

	It("does not run it one at a time when the queue has room", func() {
		w := NewWorld(Queue("amd64", "cpu=32"))
		w.Submit(fedByResults())
		drain(w, plan.DefaultWidth, 1)
	})

	It("runs 64 cells on quota for eight", SpecPriority(1), func() {
		w := NewWorld(Queue("amd64", "cpu=8"))
		eight := strings.Fields("0 1 2 3 4 5 6 7")
		w.Submit(Run("wide", Task("cell", "cpu=1").Over("x", eight...).Over("y", eight...).Lasts(3*time.Second)))
		Eventually(func() int { return len(w.Pods().Started()) }).Should(BeNumerically(">=", 32))
		w.AwaitSuccess("wide")
		Expect(w.Pods()).To(HaveLen(64))
		Expect(w.Pods().MostAtOnce()).To(Equal(8))
	})

	It("uses none of a task's timeout while it waits", func() {
		const timeout = 15 * time.Second
		w := NewWorld(Queue("amd64", "cpu=1"))
		w.Submit(Run("patient", Task("slow", "cpu=1").Lasts(timeout+2*time.Second), Task("brief", "cpu=1").Within(timeout)))
		w.AwaitSuccess("patient")
		Expect(w.Pods().Of("patient", "brief")[0].Ungated).To(BeNumerically(">", w.Pods().Of("patient", "slow")[0].Ended))
	})

	It("runs each cell on its own architecture when a result names them", func() {
		w := NewWorld(Queue("amd64", "cpu=8", "arm64", "cpu=8", "s390x", "cpu=8"))
		w.Submit(Run("late", Task("list", "cpu=1").Yields("archs", "arm64", "s390x", "amd64"),
			Task("build", "cpu=2").OverResult("arch", "list", "archs"), Task("push", "cpu=1").After("build")).Annotate(v1alpha1.OnEvictionAnnotation, "cancel"))
		w.AwaitSuccess("late")
		Expect(w.Pods().Placements()).To(ConsistOf("list@amd64", "build@arm64", "build@s390x", "build@amd64", "push@amd64"))
		Expect(w.Asked("late")).To(ConsistOf("amd64: cpu=2", "arm64: cpu=2", "s390x: cpu=2"))
	})

	It("requeues with a corrected Workload when a Task has grown since planning", func() {
		w := NewWorld(Queue("amd64", "cpu=8"))
		second := Task("second", "cpu=1").After("first")
		task := second.Extract("grows")
		w.Create(task)
		w.Submit(Run("edited", Task("first", "cpu=2").Blocks(), second))
		w.AwaitRunning("edited", "first", 1)
		Patch(task, `{"spec":{"steps":[{"name":"s","image":"x","script":"true","computeResources":{"requests":{"cpu":"6"}}}]}}`)
		w.Finish("edited", "first")
		w.AwaitSuccess("edited")
		Expect(w.Asked("edited")).To(Equal([]string{"amd64: cpu=6"}))
		Expect(w.Pods()).To(HaveLen(2))
	})

	It("says so when no flavor can ever hold one pod", func() {
		w := NewWorld(Queue("amd64", "cpu=4"))
		w.Submit(Run("huge", Task("small", "cpu=1"), Task("giant", "cpu=5")))
		w.AwaitEvent("huge", v1alpha1.ReasonInadmissible, "cpu=5", "flavor amd64 can give it cpu=4", `single pod, of task "giant"`)
		w.ExpectStill(0, "huge")
	})

	It("charges a pods quota for the pods that run, and no more", func() {
		w := NewWorld(Queue("amd64", "cpu=16 pods=2"))
		w.Submit(Run("few", Task("cell", "cpu=1").Over("n", "1", "2", "3").Blocks()))
		w.AwaitRunning("few", "cell", 2)
		w.ExpectStill(2, "few")
		Expect(w.Usage()).To(ConsistOf("amd64 cpu=2", "amd64 pods=2"))
	})
})
