package stock

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
)

var _ = Describe("Ending a run", func() {
	const timeout = 20 * time.Second
	type situation struct {
		name string
		// enter submits the run, and returns what lets it have quota again.
		enter func(w *World, run *RunBuilder) (reopen func())
	}
	situations := []situation{
		{"queued", func(w *World, run *RunBuilder) func() {
			w.SetStopPolicy(kueue.Hold)
			Eventually(func(g Gomega) {
				var queue kueue.ClusterQueue
				g.Expect(Client.Get(context.Background(), client.ObjectKeyFromObject(w.ClusterQueue()), &queue)).To(Succeed())
				g.Expect(queue.Status.Conditions).To(ContainElement(HaveField("Reason", "Stopped")))
			}).Should(Succeed())
			w.Submit(run)
			w.Workload("low")
			return func() { w.SetStopPolicy(kueue.None) }
		}},
		{"running", func(w *World, run *RunBuilder) func() {
			w.Submit(run)
			w.AwaitRunning("low", "one", 1)
			return nil
		}},
		{"held", func(w *World, run *RunBuilder) func() {
			run.Spec.PipelineSpec.Tasks[1].RunAfter = nil
			w.Submit(run)
			w.AwaitRunning("low", "one", 1)
			w.AwaitEvent("low", v1alpha1.ReasonTaskWaiting, `"two"`)
			return nil
		}},
		{"paused", func(w *World, run *RunBuilder) func() {
			w.Submit(run)
			w.AwaitRunning("low", "one", 1)
			w.SetStopPolicy(kueue.HoldAndDrain)
			awaitPaused(w)
			w.Finish("low", "one")
			Eventually(func() int { return len(w.Run("low").Status.ChildReferences) }).Should(Equal(2))
			Eventually(w.Usage).Should(BeEmpty())
			return func() { w.SetStopPolicy(kueue.None) }
		}},
	}
	expectSettled := func(w *World) {
		GinkgoHelper()
		Eventually(w.Usage).Should(BeEmpty())
		Eventually(w.Workloads).Should(Or(BeEmpty(), HaveEach(HaveField("Finalizers", BeEmpty()))))
		Expect(w.Pods().Of("low", "two", "three").Started()).To(BeEmpty())
	}

	for _, s := range situations {
		Context("while "+s.name, func() {
			DescribeTable("with", func(status tektonv1.PipelineRunSpecStatus) {
				w := NewWorld(Queue("amd64", "cpu=4"))
				reopen := s.enter(w, threeStages())
				w.SetStatus("low", status)
				runsFinally := status != tektonv1.PipelineRunSpecStatusCancelled && s.name != "queued"
				if runsFinally && reopen != nil {
					w.ExpectStill(0, "low", "cleanup")
					reopen()
				} else if runsFinally && status == tektonv1.PipelineRunSpecStatusStoppedRunFinally {
					w.ExpectStill(1, "low")
					w.Finish("low", "one")
				}
				Expect(w.Outcome("low")).To(Equal("Cancelled"))
				Expect(w.Pods().Of("low", "cleanup").Started()).To(HaveLen(map[bool]int{true: 1}[runsFinally]))
				expectSettled(w)
			},
				Entry(nil, tektonv1.PipelineRunSpecStatus(tektonv1.PipelineRunSpecStatusCancelled)),
				Entry(nil, tektonv1.PipelineRunSpecStatus(tektonv1.PipelineRunSpecStatusCancelledRunFinally)),
				Entry(nil, tektonv1.PipelineRunSpecStatus(tektonv1.PipelineRunSpecStatusStoppedRunFinally)),
			)

			It("by its timeout, which does not count time in the queue", func() {
				w := NewWorld(Queue("amd64", "cpu=4"))
				reopen := s.enter(w, threeStages().Timeout(timeout))
				if s.name == "queued" {
					Consistently(func() *metav1.Time { return w.Run("low").Status.StartTime }).Should(BeNil())
					reopen()
				}
				Expect(w.Outcome("low")).To(Equal("PipelineRunTimeout"))
				Eventually(w.Usage).Should(BeEmpty())
				Eventually(w.Workloads).Should(HaveEach(HaveField("Finalizers", BeEmpty())))
			})

			It("by deletion", func() {
				w := NewWorld(Queue("amd64", "cpu=4"))
				s.enter(w, threeStages())
				Delete(w.Run("low"))
				Eventually(w.Workloads).Should(BeEmpty())
				expectSettled(w)
			})
		})
	}

	It("is not disturbed by its Pipeline being edited and then deleted", func() {
		w := NewWorld(Queue("amd64", "cpu=4"))
		run := threeStages()
		pipeline := run.Extract("pipeline")
		w.Create(pipeline)
		w.Submit(run)
		w.AwaitRunning("low", "one", 1)
		workload := w.Workload("low").UID
		Patch(pipeline, `{"spec":{"tasks":[{"name":"other","taskRef":{"name":"gone"}}]}}`)
		w.Finish("low", "one")
		Delete(pipeline)
		w.Finish("low", "two")
		w.AwaitSuccess("low")
		Expect(w.Workload("low").UID).To(Equal(workload))
		Expect(w.EventsOf("low", v1alpha1.ReasonPaused)).To(BeEmpty())
	})
})
