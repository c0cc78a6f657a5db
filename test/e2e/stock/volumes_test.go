package stock

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	tektonconfig "github.com/tektoncd/pipeline/pkg/apis/config"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
	"github.com/tekqueue/tekqueue/test/sandbox"
)

var _ = Describe("Shared volumes", func() {
	twoArchs := func() *World { return NewWorld(Queue("amd64", "cpu=8", "arm64", "cpu=8")) }
	// sharedBuild has the shape of the multi-arch sample in Tekton's catalog.
	sharedBuild := func(mode corev1.PersistentVolumeAccessMode, build *TaskBuilder, class ...string) *RunBuilder {
		return Run("shared",
			Task("fetch", "cpu=1").Mounts("source"),
			build.Include("ARCH=amd64 IMAGE=a").Include("ARCH=arm64 IMAGE=b").Mounts("source").After("fetch").Yields("url", "@node"),
			Task("manifest", "cpu=1").Mounts("storage").Param("urls", "$(tasks.build.results.url[*])"),
			Task("push", "cpu=1").Mounts("storage").After("manifest"),
		).TaskTemplate("build", Selecting("kubernetes.io/arch=$(params.ARCH)")).Volume("source", mode, class...).Volume("storage", corev1.ReadWriteOnce)
	}
	tasks := func(w *World) Lives { return w.Pods().Where(func(l Life) bool { return l.Task() != "" }) }
	// expectOneNodeAtATime counts assistants too: a claim is attached to the node of any pod that names it.
	expectOneNodeAtATime := func(w *World) {
		GinkgoHelper()
		for _, moment := range w.Pods().Started() {
			nodes := map[string]string{}
			for _, pod := range w.Pods().At(moment.Ungated) {
				for _, volume := range pod.Spec.Volumes {
					if claim := volume.PersistentVolumeClaim; claim != nil && pod.Spec.NodeName != "" {
						Expect(nodes[claim.ClaimName]).To(BeElementOf("", pod.Spec.NodeName), "%s when %s started", claim.ClaimName, moment.Name)
						nodes[claim.ClaimName] = pod.Spec.NodeName
					}
				}
			}
		}
	}
	takesTurns := func() {
		w := twoArchs()
		w.Submit(sharedBuild(corev1.ReadWriteOnce, Task("build", "cpu=2").Lasts(time.Second)))
		w.AwaitSuccess("shared")
		Expect(tasks(w).Placements()).To(ConsistOf("fetch@amd64", "build@amd64", "build@arm64", "manifest@amd64", "push@amd64"))
		Expect(tasks(w).MostAtOnce()).To(Equal(1))
		expectOneNodeAtATime(w)
		w.AwaitEvent("shared", v1alpha1.ReasonTaskWaiting, `volume "source"`, "ReadWriteOnce")
	}

	It("has two architectures take turns on a ReadWriteOnce claim", takesTurns)

	DescribeTable("does so under coschedule", Serial, func(mode string) {
		ConfigureTekton("feature-flags", "coschedule", mode)
		awaitTektonFlags(func(flags *tektonconfig.FeatureFlags) bool { return flags.Coschedule == mode })
		takesTurns()

		By("keeping one architecture's parallel tasks on the claim's node")
		w := twoArchs()
		w.Submit(Run("together", Task("a", "cpu=1").Over("n", "1", "2", "3").Mounts("source").Blocks()).Volume("source", corev1.ReadWriteOnce))
		w.AwaitRunning("together", "a", 3)
		expectOneNodeAtATime(w)
	}, Entry(nil, "pipelineruns"), Entry(nil, "isolate-pipelinerun"), Entry(nil, "disabled"))

	It("runs them together on ReadWriteMany", func() {
		w := twoArchs()
		w.Submit(sharedBuild(corev1.ReadWriteMany, Task("build", "cpu=2").Blocks()))
		builds := w.AwaitRunning("shared", "build", 2)
		Expect(builds.Placements()).To(ConsistOf("build@amd64", "build@arm64"))
		End(builds...)
		w.AwaitSuccess("shared")
	})

	It("gives a ReadWriteOncePod claim to one task at a time", func() {
		w := twoArchs()
		w.Create(Claim("only", corev1.ReadWriteOncePod))
		w.Submit(Run("single", Task("a", "cpu=1").Over("n", "1", "2", "3").Mounts("data").Lasts(time.Second)).
			Bind(tektonv1.WorkspaceBinding{Name: "data", PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "only"}}))
		w.AwaitSuccess("single")
		Expect(w.Pods().Started()).To(HaveLen(3))
		Expect(w.Pods().MostAtOnce()).To(Equal(1))
	})

	It("has an ordered workspace's writers go in list order, and its readers share", func() {
		w := twoArchs()
		w.Submit(Run("ordered",
			Task("zulu").Mounts("data").Lasts(time.Second), Task("mike").Mounts("data"), Task("alfa").Mounts("data"),
			Task("read").Over("n", "1", "2").Reads("data").Blocks(), Task("last").Mounts("data"),
		).Volume("data", corev1.ReadWriteMany).Annotate(v1alpha1.OrderedWorkspacesAnnotation, "data"))
		readers := w.AwaitRunning("ordered", "read", 2)
		w.ExpectStill(0, "ordered", "last")
		End(readers...)
		w.AwaitSuccess("ordered")

		var order []string
		for _, pod := range tasks(w) {
			order = append(order, pod.Task())
		}
		Expect(order).To(Equal([]string{"zulu", "mike", "alfa", "read", "read", "last"}))
		Expect(w.Pods().Of("ordered", "zulu", "mike", "alfa", "last").MostAtOnce()).To(Equal(1))
		Expect(readers[0].Ungated).To(BeNumerically(">", w.Pods().Of("ordered", "alfa")[0].Ended))
	})

	It("says when a volume cannot move between nodes", func() {
		w := twoArchs()
		w.Submit(sharedBuild(corev1.ReadWriteOnce, Task("build", "cpu=2"), sandbox.LocalStorageClass))
		w.AwaitEvent("shared", v1alpha1.ReasonVolumeImmobile, "cannot move", "storage class")
	})
})

// awaitTektonFlags returns once Tekton's controller runs with the flags, which it reports on each TaskRun.
func awaitTektonFlags(ready func(*tektonconfig.FeatureFlags) bool) {
	GinkgoHelper()
	ctx := context.Background()
	Eventually(func() bool {
		probe := &tektonv1.TaskRun{Spec: tektonv1.TaskRunSpec{TaskSpec: &Task("probe").TaskSpec.TaskSpec}}
		probe.Namespace, probe.GenerateName = metav1.NamespaceDefault, "probe-"
		Expect(Client.Create(ctx, probe)).To(Succeed())
		defer Delete(probe)
		Eventually(func() *tektonv1.Provenance {
			Expect(Client.Get(ctx, client.ObjectKeyFromObject(probe), probe)).To(Succeed())
			return probe.Status.Provenance
		}).ShouldNot(BeNil())
		return ready(probe.Status.Provenance.FeatureFlags)
	}).Should(BeTrue())
}
