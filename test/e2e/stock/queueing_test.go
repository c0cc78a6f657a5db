package stock

import (
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/yaml"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
)

var _ = Describe("Queueing", func() {
	It("runs five runs on quota for two", func() {
		w := NewWorld(Queue("amd64", "cpu=3 memory=2Gi"))
		var names []string
		for i := range 5 {
			names = append(names, fmt.Sprint("run-", i))
			w.Submit(Run(names[i], Task("build", "cpu=1500m memory=1Gi").Blocks()))
		}
		running := func() Lives { return w.Pods().Where(Life.Running) }
		Eventually(running).Should(HaveLen(2))
		Consistently(w.Pods).Should(HaveLen(2))
		Expect(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !w.Run(name).IsPending() })).To(HaveLen(3))
		Expect(w.Usage()).To(ConsistOf("amd64 cpu=3", "amd64 memory=2Gi"))

		Eventually(func() Lives {
			End(running()...)
			return w.Pods().Where(func(l Life) bool { return l.Ended > 0 })
		}).Should(HaveLen(5))
		w.AwaitSuccess(names...)
		Expect(w.Pods().MostAtOnce()).To(Equal(2))
		Eventually(w.Usage).Should(BeEmpty())
		Expect(w.Workloads()).To(HaveLen(5))
		Eventually(w.Workloads).Should(HaveEach(HaveField("Finalizers", BeEmpty())))
	})

	It("sizes a run from a Pipeline and Tasks in its namespace", func() {
		w := NewWorld(Queue("amd64", "cpu=16"))
		left, right := Task("left", "cpu=1", "cpu=2").After("first"), Task("right", "cpu=1").Sidecar("cpu=250m").After("first")
		tasks := []client.Object{left.Extract("left"), right.Extract("right")}
		run := Run("referenced", Task("first", "cpu=4"), left, right)
		w.Create(append(tasks, run.Extract("pipeline"))...)
		w.Submit(run)
		w.AwaitSuccess("referenced")
		Expect(w.Asked("referenced")).To(Equal([]string{"amd64: cpu=4250m"}))
	})

	It("queues a run that is submitted pending with a queue label", func() {
		w := NewWorld(Queue("amd64", "cpu=1"))
		w.Submit(Run("suspended", Task("a", "cpu=1")).Pending())
		w.AwaitSuccess("suspended")
	})

	It("uses the namespace's default LocalQueue, and otherwise leaves a run alone", func() {
		w := NewWorld(nil)
		w.Unmetered = true
		w.Submit(Run("alone", Task("a", "cpu=1")).Queue(""))
		w.AwaitSuccess("alone")
		Expect(w.Workloads()).To(BeEmpty())
		Expect(w.Run("alone").Labels).NotTo(HaveKey(v1alpha1.ManagedLabel))

		w.AddQueue("default", Queue("arm64", "cpu=1"))
		w.Submit(Run("defaulted", Task("b", "cpu=1")).Queue(""))
		w.AwaitSuccess("defaulted")
		Expect(w.Pods().Placements()).To(ConsistOf("a@general", "b@arm64"))
	})

	It("takes a v1beta1 run, with a podTemplate on an inline task", func() {
		w := NewWorld(Queue("amd64", "cpu=1", "arm64", "cpu=1"))
		run := &unstructured.Unstructured{}
		Expect(yaml.Unmarshal([]byte(`
apiVersion: tekton.dev/v1beta1
kind: PipelineRun
metadata: {name: beta, labels: {kueue.x-k8s.io/queue-name: builds}}
spec:
  pipelineSpec:
    tasks:
      - name: a
        taskSpec:
          podTemplate: {nodeSelector: {kubernetes.io/arch: arm64}}
          steps: [{name: s, image: x, script: "true", resources: {requests: {cpu: 750m}}}]
`), &run.Object)).To(Succeed())
		w.Create(run)
		w.AwaitSuccess("beta")
		Expect(w.Asked("beta")).To(Equal([]string{"arm64: cpu=750m"}))
		Expect(w.Pods().Placements()).To(ConsistOf("a@arm64"))
	})

	DescribeTable("refuses a malformed annotation at submission, naming it", func(key, value string) {
		w := NewWorld(nil)
		Expect(w.TryCreate(Run("bad", Task("a")).Annotate(key, value).PipelineRun)).To(MatchError(ContainSubstring("metadata.annotations[" + key + "]")))
	},
		Entry(nil, v1alpha1.OnEvictionAnnotation, "shrug"),
		Entry(nil, v1alpha1.RequestsAnnotationPrefix+"cpu", "lots"),
	)

	It("says why a run cannot be planned, and goes on with the others", func() {
		w := NewWorld(Queue("amd64", "cpu=1"))
		missing := Task("a")
		missing.Extract("no-such-task")
		w.Submit(Run("broken", missing), Run("sound", Task("a", "cpu=1")))
		w.AwaitEvent("broken", v1alpha1.ReasonPlanFailed, `Task "no-such-task": not found`)
		w.AwaitSuccess("sound")
		Expect(w.Outcome("broken")).To(Equal("CouldntGetTask"))
		Expect(w.Pods().Of("broken")).To(BeEmpty())
		Expect(w.Workloads()).To(HaveLen(1))
	})

	It("holds back an architecture that no flavor or node has, and says how to cross-compile", func() {
		w := NewWorld(Queue("anywhere", "cpu=8"))
		build := func() *TaskBuilder { return Task("build", "cpu=1").Over("arch", "amd64", "riscv64") }
		w.Submit(Run("native", build()), Run("cross", build()).Annotate(v1alpha1.ArchParamAnnotation, "none"))
		w.AwaitEvent("native", v1alpha1.ReasonInadmissible, "riscv64", "tekqueue.dev/arch-param: none")
		w.AwaitSuccess("cross")
		Expect(w.Pods().Of("native")).To(BeEmpty())
	})

	It("is not evicted for outliving Kueue's PodsReady timeout", func() {
		w := NewWorld(Queue("amd64", "cpu=1"))
		w.Submit(Run("long", Task("a", "cpu=1").Lasts(podsReadyTimeout+5*time.Second), Task("b", "cpu=1").After("a")))
		w.AwaitCondition("long", kueue.WorkloadPodsReady, metav1.ConditionTrue)
		w.AwaitSuccess("long")
		Expect(w.Workload("long").Status.Conditions).NotTo(ContainElement(HaveField("Type", kueue.WorkloadEvicted)))
	})
})
