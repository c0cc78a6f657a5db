package stock

import (
	"context"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
)

var _ = Describe("With a part of the cluster down or misconfigured", Serial, func() {
	ctx := context.Background()
	kill := func() {
		Sandbox.Tekqueue().Kill()
		DeferCleanup(Sandbox.Tekqueue().Resume)
	}

	It("runs every cell on its flavor when tekqueue is killed during a fan-out", func() {
		w := NewWorld(Queue("amd64", "cpu=8", "arm64", "cpu=8", "s390x", "cpu=3"))
		w.Submit(Run("wide", Task("build", "cpu=1").Over("arch", "amd64", "arm64", "s390x").Over("n", strings.Fields("1 2 3 4 5 6 7 8")...)))
		taskRuns := Must(Client.Watch(ctx, &tektonv1.TaskRunList{}, client.InNamespace(w.Namespace)))
		defer taskRuns.Stop()
		Eventually(taskRuns.ResultChan()).WithPolling(time.Millisecond).Should(Receive())
		kill()

		By("letting Tekton finish the fan-out alone")
		Eventually(func() int { return len(w.Run("wide").Status.ChildReferences) }).Should(Equal(24))
		Expect(len(w.Pods().Started())).To(BeNumerically("<", 24))
		Expect(Sandbox.Tekqueue().Resume(ctx)).To(Succeed())
		w.AwaitSuccess("wide")
		Expect(w.Pods().Placements()).To(ConsistOf(slices.Repeat([]string{"build@amd64", "build@arm64", "build@s390x"}, 8)))
	})

	It("gates pods and lets runs be cancelled while tekqueue is down", func() {
		w := NewWorld(Queue("arm64", "cpu=2"))
		w.Submit(Run("going", Task("a", "cpu=1").Blocks(), Task("b", "cpu=1").After("a").Over("n", "1", "2")))
		w.AwaitRunning("going", "a", 1)
		w.Submit(Run("queued", Task("a", "cpu=2")))
		w.Workload("queued")
		kill()

		w.SetStatus("queued", tektonv1.PipelineRunSpecStatusCancelled)
		Expect(w.Outcome("queued")).To(Equal("Cancelled"))
		w.Finish("going", "a")
		Eventually(func() Lives { return w.Pods().Of("going", "b") }).Should(HaveLen(2))
		w.ExpectStill(0, "going", "b")
		Expect(Sandbox.Tekqueue().Resume(ctx)).To(Succeed())
		w.AwaitSuccess("going")
		Expect(w.Pods().Placements()).To(ConsistOf("a@arm64", "b@arm64", "b@arm64"))
	})
})
