package stock

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
)

var _ = Describe("tekqueue status", func() {
	golden := func(w *World, name string, args ...string) {
		GinkgoHelper()
		ExpectGolden("status-"+name, func() []byte { return w.Tekqueue(nil, append([]string{"status"}, args...)...) })
	}

	It("says why a queued run waits, as its events do", func() {
		w := NewWorld(Queue("amd64", "cpu=8", "arm64", "cpu=4"))
		w.Submit(Run("a-running", Task("big", "cpu=6"), Task("small", "cpu=2").After("big").Blocks(), Task("arm", "cpu=3").Over("arch", "arm64").Blocks()))
		w.AwaitRunning("a-running", "small", 1)
		w.Submit(
			Run("b-short", Task("a", "cpu=4").Over("arch", "arm64")),
			Run("c-exotic", Task("a", "cpu=1").Over("arch", "s390x")),
			Run("d-lost", Task("a")).Queue("nowhere").Priority(High))
		golden(w, "running", "a-running")
		golden(w, "no-quota", "b-short")
		golden(w, "no-flavor", "c-exotic")
		golden(w, "no-queue", "d-lost")
		golden(w, "list")
		w.AwaitEvent("b-short", v1alpha1.ReasonQueued, "3 more CPUs needed on flavor arm64")
		w.AwaitEvent("c-exotic", v1alpha1.ReasonQueued, "no flavor for s390x")
		w.AwaitEvent("d-lost", v1alpha1.ReasonQueued, `no LocalQueue "nowhere"`)
		Expect(w.EventsOf("b-short", v1alpha1.ReasonQueued)).To(HaveLen(1))

		var reports []struct{ Namespace, Name, State string }
		Expect(json.Unmarshal(w.Tekqueue(nil, "status", "-A", "-o", "json"), &reports)).To(Succeed())
		Expect(reports).To(ContainElement(struct{ Namespace, Name, State string }{w.Namespace, "b-short", "queued"}))
	})

	It("says which volume a task waits for", func() {
		w := NewWorld(Queue("amd64", "cpu=4", "arm64", "cpu=4"))
		w.Submit(Run("shared", Task("build", "cpu=2").Over("arch", "amd64", "arm64").Mounts("source").Blocks()).Volume("source", corev1.ReadWriteOnce))
		w.AwaitRunning("shared", "build", 1)
		golden(w, "volume", "shared")
	})

	It("says which run a paused one made way for", func() {
		w := NewWorld(Queue("amd64", "cpu=4"))
		w.Submit(threeStages())
		w.AwaitRunning("low", "one", 1)
		w.Submit(urgent("release"))
		golden(w, "paused", "low")
		w.AwaitEvent("low", v1alpha1.ReasonPaused, "preempted for run release")
	})

	It("shows a held run and one that is being resolved, and watches one to its end", func(ctx context.Context) {
		w := NewWorld(nil)
		w.AddQueue("default", Queue("amd64", "cpu=4"))
		w.Submit(Run("held", Task("a", "cpu=1")).Queue("").Pending(), Run("remote", Remote("a", "unheard-of", "name=x")).Queue("default"))
		golden(w, "held", "held")
		golden(w, "resolving", "remote")

		out := gbytes.NewBuffer()
		watch := exec.CommandContext(ctx, Cluster.Binary, "status", "held", "--watch", "--kubeconfig", Cluster.Kubeconfig, "-n", w.Namespace)
		watch.Stdout = out
		Expect(watch.Start()).To(Succeed())
		Eventually(out).Should(gbytes.Say("Run held is held"))
		w.SetStatus("held", "")
		Eventually(out).Should(gbytes.Say("Run held is done"))
		Expect(watch.Process.Signal(os.Interrupt)).To(Succeed())
		Expect(watch.Wait()).To(Succeed())
	})
})
