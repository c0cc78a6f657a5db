package specs

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
)

// Placement adds the specs that judge where pods ran. They are the same whether
// or not the cluster lets the run's pod template be written.
func Placement(templateWritten bool) bool {
	return Describe("Placement", func() {
		It("puts every pod on the tainted flavor, and keeps what the user set", func() {
			w := NewWorld(Queue("gpu-flavor", "cpu=8 nvidia.com/gpu=2"))
			w.Submit(GPURun())
			w.AwaitSuccess("gpu")

			Expect(w.Pods().Placements()).To(ConsistOf("prepare@gpu", "prepare@gpu", "train@gpu", "report@gpu"))
			for _, pod := range w.Pods() {
				own, user, label := "run", 1000, corev1.LabelOSStable
				if pod.Task() == "train" {
					own, user, label = "train", 2000, corev1.LabelArchStable
				}
				Expect(pod.Spec.NodeSelector).To(HaveKey(label))
				Expect(pod.Spec.Tolerations).To(ContainElement(Tolerating("own", own)))
				Expect(pod.Spec.SecurityContext.RunAsUser).To(HaveValue(BeEquivalentTo(user)))
			}
			if template := w.Run("gpu").Spec.TaskRunTemplate.PodTemplate; templateWritten {
				ExpectGPUTemplate(template)
			} else {
				Expect(template).To(Equal(GPURun().Spec.TaskRunTemplate.PodTemplate))
			}
		})

		It("takes a pod whose TaskRun Kueue has not seen yet", func(ctx context.Context) {
			w := NewWorld(Queue("amd64", "cpu=1"))
			w.Submit(Run("early", Task("a", "cpu=1").Blocks()))
			pod := w.AwaitRunning("early", "a", 1)[0].Pod
			twin := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: "twin", Labels: pod.Labels, OwnerReferences: slices.Clone(pod.OwnerReferences)},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "step-a", Image: "image"}}},
			}
			twin.OwnerReferences[0].Name = "unseen"
			unmanaged := twin.DeepCopy()
			Expect(Client.Create(ctx, twin, client.DryRunAll)).To(Succeed())
			delete(unmanaged.Labels, v1alpha1.ManagedLabel)
			Expect(Client.Create(ctx, unmanaged, client.DryRunAll)).To(MatchError(ContainSubstring("unseen")), "this is the refusal to prevent")
			w.Finish("early", "a")
			w.AwaitSuccess("early")
			Expect(w.Workloads()).To(HaveLen(1))
		})

		It("never chooses a flavor that contradicts the user's selector", func() {
			w := NewWorld(Queue("gpu-flavor", "cpu=8", "general", "cpu=8"))
			w.Submit(
				Run("whole", Task("a", "cpu=1")).Template(Selecting("node-type=general")),
				Run("part", Task("free", "cpu=1"), Task("bound", "cpu=1")).TaskTemplate("bound", Selecting("node-type=general")),
				Run("nowhere", Task("a", "cpu=1")).Template(Selecting("node-type=arm64")))
			w.AwaitSuccess("whole", "part")
			Expect(w.Pods().Placements()).To(ConsistOf("a@general", "free@gpu", "bound@general"))
			w.AwaitEvent("nowhere", "Inadmissible", "no flavor suits", "node-type=arm64", "gpu-flavor")
			Expect(w.Workload("nowhere").Status.Admission).To(BeNil())
		})

		DescribeTable("runs each cell of a matrix on its own pool", func(ctx context.Context, run func() client.Object) {
			w := NewWorld(Queue("s390x", "cpu=8", "arm64", "cpu=8", "amd64", "cpu=8"))
			w.Create(run())
			w.AwaitSuccess("matrix")

			Expect(w.Asked("matrix")).To(Equal([]string{"amd64: cpu=2", "arm64: cpu=2"}))
			Expect(w.Pods().Placements()).To(ConsistOf("build@amd64", "build@arm64", "manifest@amd64"))
			for _, pod := range w.Pods() {
				var taskRun tektonv1.TaskRun
				Expect(Client.Get(ctx, w.Key(pod.Labels["tekton.dev/taskRun"]), &taskRun)).To(Succeed())
				if given := taskRun.Spec.Params[0].Value; pod.Task() == "build" {
					Expect(pod.Pool()).To(Equal(given.StringVal))
				} else {
					Expect(given.ArrayVal).To(ConsistOf(HavePrefix("amd64-"), HavePrefix("arm64-")))
				}
			}
			if template := w.Run("matrix").Spec.TaskRunTemplate.PodTemplate; templateWritten {
				ExpectMatrixTemplate(template)
			} else {
				Expect(template).To(BeNil())
			}
		}, MatrixVariants())

		It("places the affinity assistant with its tasks on a tainted pool", func() {
			w := NewWorld(Queue("arm64", "cpu=4"))
			w.Submit(Run("volume", Task("clone", "cpu=1").Mounts("src"), Task("build", "cpu=2").Mounts("src").After("clone")).Volume("src", corev1.ReadWriteOnce))
			w.AwaitSuccess("volume")
			Expect(w.Pods().Placements()).To(ConsistOf("assistant@arm64", "clone@arm64", "build@arm64"))
			Expect(w.Workloads()).To(HaveLen(1), "only the run has a Workload")
		})

		It("gives a flavor to tasks that request nothing", func() {
			w := NewWorld(Queue("s390x", "cpu=4 memory=4Gi"))
			w.Submit(Run("bare", Task("a"), Task("b").After("a")))
			w.AwaitSuccess("bare")
			Expect(w.Pods().Placements()).To(ConsistOf("a@s390x", "b@s390x"))
		})

		It("places by the run's flavor in a queue that only counts runs", func() {
			w := NewWorld(Queue("gpu-flavor", "tekton.dev/pipelineruns=1"))
			w.Submit(Run("first", Task("a", "cpu=1 memory=1Gi").Blocks()))
			w.AwaitRunning("first", "a", 1)
			w.Submit(Run("second", Task("a", "cpu=1")))
			w.ExpectStill(0, "second")
			w.Finish("first", "a")
			w.AwaitSuccess("first", "second")
			Expect(w.Pods().Placements()).To(ConsistOf("a@gpu", "a@gpu"))
		})
	})
}
