// Package specs holds what has to be true in more than one kind of cluster.
package specs

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
)

// GPURun has settings of the user's own, for the run and for one task.
func GPURun() *RunBuilder {
	own := func(name string, user int64) *pod.Template {
		return &pod.Template{
			NodeSelector:    Pairs("kubernetes.io/os=linux"),
			Tolerations:     []corev1.Toleration{Tolerating("own", name)},
			SecurityContext: &corev1.PodSecurityContext{RunAsUser: &user},
		}
	}
	train := own("train", 2000)
	train.NodeSelector = Pairs("kubernetes.io/arch=amd64")
	return Run("gpu", Task("prepare", "cpu=1").FailsAtFirst(), Task("train", "cpu=2 nvidia.com/gpu=1").After("prepare")).
		Finally(Task("report", "cpu=500m")).Template(own("run", 1000)).TaskTemplate("train", train)
}

// MatrixRun builds on two architectures, and gathers the nodes that they ran on.
func MatrixRun() *RunBuilder {
	return Run("matrix",
		Task("build", "cpu=1", "cpu=500m").Sidecar("cpu=500m").Over("arch", "amd64", "arm64").Yields("image", "@node"),
		Task("manifest", "cpu=1").Param("images", "$(tasks.build.results.image[*])"))
}

const archSelector = "kubernetes.io/arch=$(params.arch)"

// MatrixVariants are the ways to say where a cell runs, as table entries that give a run to create.
func MatrixVariants() []TableEntry {
	return []TableEntry{
		Entry("with no selector", func() client.Object { return MatrixRun().PipelineRun }),
		Entry("with a selector in taskRunSpecs", func() client.Object { return MatrixRun().TaskTemplate("build", Selecting(archSelector)).PipelineRun }),
		Entry("with a selector in taskSpec.podTemplate", func() client.Object {
			run := Must(runtime.DefaultUnstructuredConverter.ToUnstructured(MatrixRun().PipelineRun))
			tasks, _, _ := unstructured.NestedFieldNoCopy(run, "spec", "pipelineSpec", "tasks")
			Expect(unstructured.SetNestedStringMap(tasks.([]any)[0].(map[string]any), Pairs(archSelector), "taskSpec", "podTemplate", "nodeSelector")).To(Succeed())
			return &unstructured.Unstructured{Object: run}
		}),
	}
}

// ExpectGPUTemplate checks that GPURun's own template holds the flavor, and still the user's settings.
func ExpectGPUTemplate(template *pod.Template) {
	GinkgoHelper()
	Expect(template.NodeSelector).To(Equal(Pairs("node-type=gpu kubernetes.io/os=linux")))
	Expect(template.Tolerations).To(ConsistOf(Tolerating("own", "run"), Tolerating("nvidia.com/gpu", "true")))
	Expect(template.SecurityContext.RunAsUser).To(HaveValue(BeEquivalentTo(1000)))
}

// ExpectMatrixTemplate checks that MatrixRun's own template holds both flavors.
func ExpectMatrixTemplate(template *pod.Template) {
	GinkgoHelper()
	term := func(arch string) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: corev1.LabelArchStable, Operator: corev1.NodeSelectorOpIn, Values: []string{arch}},
			{Key: "node-type", Operator: corev1.NodeSelectorOpIn, Values: []string{arch}},
		}}
	}
	Expect(template.NodeSelector).To(BeEmpty())
	Expect(template.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms).To(ConsistOf(term("amd64"), term("arm64")))
	Expect(template.Tolerations).To(ConsistOf(Tolerating("dedicated", "amd64"), Tolerating("dedicated", "arm64")))
}
