package patched

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
	"github.com/tekqueue/tekqueue/test/sandbox"
)

var _ = Describe("With the patch and the stand-ins", func() {
	ctx := context.Background()

	It("holds TaskRuns by webhook", func() {
		w := NewWorld(Queue("amd64", "cpu=1"))
		w.Submit(Run("waves", Task("a", "cpu=1").Over("n", "1", "2").Blocks()))
		w.AwaitRunning("waves", "a", 1)
		Consistently(w.Pods).Should(HaveLen(1), "the held TaskRun has no pod")
		w.Finish("waves", "a")
		w.Finish("waves", "a")
		w.AwaitSuccess("waves")
	})

	It("still refuses anyone else's change to a pending run", func() {
		w := NewWorld(nil)
		w.Submit(Run("waiting", Task("a")))
		patch := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"taskRunTemplate":{"podTemplate":{"hostNetwork":true}}}}`))
		Expect(Client.Patch(ctx, w.Run("waiting"), patch)).To(MatchError(ContainSubstring("only status updates are allowed")))
	})

	It("resumes on the flavor that its written template names", func() {
		w := NewWorld(Queue("amd64", "cpu=4", "general", "cpu=4"))
		w.Submit(Run("low", Task("one", "cpu=4").Blocks(), Task("two", "cpu=4").After("one")).Priority(Low))
		w.AwaitRunning("low", "one", 1)
		w.Submit(Run("high", Task("hurry", "cpu=4").Blocks()).Priority(High).Template(Selecting("node-type=amd64")))
		w.AwaitEvent("low", v1alpha1.ReasonPaused)
		w.Finish("low", "one")
		w.AwaitEvent("low", v1alpha1.ReasonRequeued, "ties it")
		w.ExpectStill(0, "low", "two")
		w.Finish("high", "hurry")
		w.AwaitSuccess("low")
		Expect(w.Pods().Of("low").Placements()).To(ConsistOf("one@amd64", "two@amd64"))
	})

	It("keeps within the reservation across a change of leader", Serial, func() {
		Must(Sandbox.AddReplica(ctx))
		w := NewWorld(Queue("amd64", "cpu=2"))
		w.Submit(Run("waves", Task("a", "cpu=1").Over("n", strings.Fields("1 2 3 4 5 6 7 8")...).Blocks()))
		first := w.AwaitRunning("waves", "a", 2)
		// Only one replica serves the sandbox's webhooks, and without policies no pod can be made while it is down.
		Eventually(func() int { return len(w.Run("waves").Status.ChildReferences) }).Should(Equal(8))

		// The old leader comes back at once, to serve the webhooks, but has to wait for the lease like any other.
		Sandbox.Tekqueue().Kill()
		Expect(Sandbox.Tekqueue().Resume(ctx)).To(Succeed())
		End(first[0])
		Eventually(func() int { return len(w.Pods().Started()) }).Should(Equal(3))
		w.ExpectStill(3, "waves")
		Eventually(func() Lives {
			End(w.Pods().Where(Life.Running)...)
			return w.Pods().Where(func(l Life) bool { return l.Ended > 0 })
		}).Should(HaveLen(8))
		Expect(w.Pods().MostAtOnce()).To(Equal(2))
		Expect(w.Outcome("waves")).To(Equal("Succeeded"))
		Expect(w.Pods().Started()).To(HaveLen(8))
	})

	It("names the fix when Kueue queues a run's pods again", Serial, func() {
		Expect(Sandbox.RestartKueue(ctx, sandbox.KueueOptions{IgnorantOfTekton: true})).To(Succeed())
		DeferCleanup(func() { Expect(Sandbox.RestartKueue(ctx, sandbox.KueueOptions{})).To(Succeed()) })
		w := NewWorld(Queue("amd64", "cpu=1"))
		// A task's pod is marked as ours, but an affinity assistant's is not.
		w.Submit(Run("twice", Task("a", "cpu=1").Mounts("source")).Volume("source", corev1.ReadWriteOnce))
		w.AwaitEvent("twice", v1alpha1.ReasonQueuedTwice, "externalFrameworks", "PipelineRun.v1.tekton.dev", "TaskRun.v1.tekton.dev")
		Eventually(w.Workloads).Should(HaveLen(2))
	})
})
