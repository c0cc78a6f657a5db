package migration

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
)

var _ = Describe("Rules", Serial, func() {
	const event = "pipelinesascode.tekton.dev/event-type"
	reloads := func() string {
		return regexp.MustCompile(`tekqueue_config_reloads_total\{.*\n.*`).FindString(metrics())
	}
	configure := func(text string) {
		GinkgoHelper()
		before := reloads()
		Expect(os.WriteFile(Sandbox.ConfigPath(), []byte(text), 0o644)).To(Succeed())
		Eventually(reloads).ShouldNot(Equal(before))
	}

	It("charges what they declare, once, and still places the pods", func() {
		w := declaredWorld("arm64", "tekton.dev/pipelineruns=5 vm=5")
		first := Run("first", Task("a", "cpu=9")).Queue("").Param("x", "1").Param("y", "2").Label(event, "push")
		w.Submit(first)
		again := Run("again", Task("a", "cpu=9")).Param("x", "1").Param("y", "2")
		again.Labels, again.Annotations = first.Labels, first.Annotations
		w.Submit(again)
		Patch(again.PipelineRun, `{"metadata":{"annotations":{"kueue.konflux-ci.dev/requests-vm":null}}}`)
		w.AwaitSuccess("first", "again")
		for _, run := range []string{"first", "again"} {
			Expect(w.Asked(run)).To(Equal([]string{"main: tekton.dev/pipelineruns=1 vm=2"}))
			Expect(w.Run(run).Annotations).To(HaveKeyWithValue("kueue.konflux-ci.dev/requests-vm", "2"))
			Expect(w.Workload(run).Spec.Priority).To(HaveValue(BeEquivalentTo(100)))
		}
		Expect(w.Pods().Placements()).To(ConsistOf("a@arm64", "a@arm64"))
	})

	It("refuses a run by the name of the rule", func() {
		w := NewWorld(nil)
		denied, failed := w.TryCreate(Run("r", Task("a")).Label(event, "forbidden").PipelineRun), w.TryCreate(Run("r", Task("a")).Label(event, "odd").PipelineRun)
		Expect(denied).To(MatchError(ContainSubstring("not on this cluster (denied by rule cel.expressions[2]")))
		Expect(failed).To(MatchError(MatchRegexp(`rule cel.expressions\[3\] .* failed: no such key: absent`)))
		Expect(apierrors.IsForbidden(failed)).To(BeTrue())
		Expect(metrics()).To(ContainSubstring(`tekqueue_rule_evaluations_total{result="failure"} 1`))
	})

	It("leaves Tekton's defaults and alpha fields to Tekton", func() {
		ConfigureTekton("config-defaults", "default-service-account", "builder")
		ConfigureTekton("config-defaults", "default-timeout-minutes", "7")
		ConfigureTekton("feature-flags", "enable-api-fields", "alpha")
		w := NewWorld(nil)
		Eventually(func(g Gomega) {
			alpha := Task("a")
			alpha.TaskSpec.Steps[0].StdoutConfig = &tektonv1.StepOutputConfig{Path: "/tmp/out"}
			run := Run("r", alpha, Child("c", Task("b")))
			run.Namespace = w.Namespace
			g.Expect(Client.Create(ctx, run.PipelineRun, client.DryRunAll)).To(Succeed())
			g.Expect(run.IsPending()).To(BeTrue())
			g.Expect(run.Spec.TaskRunTemplate.ServiceAccountName).To(Equal("builder"))
			g.Expect(run.Spec.Timeouts.Pipeline.Duration).To(Equal(7 * time.Minute))
		}).Should(Succeed())
	})

	It("reloads, and keeps the last good file", func() {
		w := NewWorld(nil)
		DeferCleanup(configure, rules)
		queueOf := func(name string) string {
			w.Submit(Run(name, Task("a")).Queue(""))
			return w.Run(name).Labels["kueue.x-k8s.io/queue-name"]
		}
		configure(`cel: {expressions: ['queue("ruled")']}`)
		Expect(queueOf("first")).To(Equal("ruled"))
		configure(`cel: {expressions: ['queue(1)']}`)
		Expect(queueOf("second")).To(Equal("ruled"))
		Expect(metrics()).To(ContainSubstring("tekqueue_config_stale 1"))
		Expect(string(Must(os.ReadFile(Cluster.Log)))).To(MatchRegexp(`Keeping the last good configuration.*cel.expressions\[0\]`))

		By("refusing to start on it")
		out, err := exec.CommandContext(ctx, Cluster.Binary, "controller", "--config", Sandbox.ConfigPath(), "--kubeconfig", Cluster.Kubeconfig).CombinedOutput()
		Expect(err).To(HaveOccurred())
		Expect(string(out)).To(MatchRegexp(`cel.expressions\[0\].*no matching overload`))
	})

	It("charges a run on Konflux's production queue what tekton-kueue does", func() {
		if os.Getenv("TEKQUEUE_CORPUS") == "" {
			Skip("TEKQUEUE_CORPUS is not set")
		}
		konflux := filepath.Join(os.Getenv("TEKQUEUE_CORPUS"), "konflux-config")
		DeferCleanup(configure, rules)
		configure("sizing: declared\n" + string(Must(os.ReadFile(konflux+"/staging/base/tekton-kueue/config.yaml"))))
		Must(Sandbox.Kubectl(ctx, "apply", "-f", konflux+"/production/base/queue-config", "-f", konflux+"/production/stone-prd-rh01/queue-config"))
		w := NewWorld(nil)
		w.Create(&kueue.LocalQueue{ObjectMeta: metav1.ObjectMeta{Name: "pipelines-queue"}, Spec: kueue.LocalQueueSpec{ClusterQueue: "cluster-pipeline-queue"}})
		w.Submit(Run("build", Task("a", "cpu=7 memory=1Gi")).Queue("").Param("build-platforms", "linux/arm64", "linux/s390x").Label(event, "push"))
		w.AwaitSuccess("build")
		charged := w.Workload("build").Status.Admission.PodSetAssignments
		Expect(charged).To(HaveLen(1))
		Expect(Amounts(charged[0].ResourceUsage)).To(Equal("aws-ip=1 konflux-ci-dev-token=1 linux-arm64=1 linux-s390x=1 tekton.dev/pipelineruns=1"))
	})
})
