package stock

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	tektonconfig "github.com/tektoncd/pipeline/pkg/apis/config"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/plan"
	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
)

// expectPredicted runs a pipeline, and compares each pod that Tekton built with
// both the controller's plan and the command line's.
func expectPredicted(w *World, run *RunBuilder) {
	GinkgoHelper()
	var printed struct {
		Tasks []struct {
			Name     string
			Requests corev1.ResourceList
		}
	}
	Expect(json.Unmarshal(w.Tekqueue(Must(json.Marshal(run.PipelineRun)), "plan", "-f", "-", "-o", "json"), &printed)).To(Succeed())
	w.Submit(run)
	w.AwaitSuccess(run.Name)

	var built, fromCommand, fromController []string
	for _, pod := range w.Pods().Of(run.Name) {
		built = append(built, fmt.Sprint(pod.Task(), ": ", plan.AmountsOf(resourcehelper.PodRequests(pod.Pod, resourcehelper.PodResourcesOptions{}))))
	}
	for _, cell := range printed.Tasks {
		fromCommand = append(fromCommand, fmt.Sprint(cell.Name, ": ", plan.AmountsOf(cell.Requests)))
	}
	for _, task := range Must(plan.RecordOf(w.Workload(run.Name).Spec.PodSets)).Tasks {
		for _, group := range task.Groups {
			fromController = append(fromController, slices.Repeat([]string{fmt.Sprint(task.Name, ": ", group.Requests)}, group.Count)...)
		}
	}
	Expect(built).NotTo(BeEmpty())
	Expect(fromCommand).To(ConsistOf(built))
	Expect(fromController).To(ConsistOf(built))
	Expect(w.EventsOf(run.Name, v1alpha1.ReasonPaused)).To(BeEmpty(), "the plan had to be corrected")
}

func sized(requests, limits string) corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: Resources(requests), Limits: Resources(limits)}
}

// randomRun combines the sizing features. Requests stay below any limit, so that every pod is valid.
func randomRun(seed uint64, runtimeClass string) *RunBuilder {
	random := rand.New(rand.NewPCG(seed, 0))
	some := func(chance float64) bool { return random.Float64() < chance }
	list := func(low, high int) (text string) {
		if some(0.6) {
			text += fmt.Sprintf(" cpu=%dm", low+random.IntN(high-low))
		}
		if some(0.5) {
			text += fmt.Sprintf(" memory=%dMi", low+random.IntN(high-low))
		}
		return text
	}
	resources := func() corev1.ResourceRequirements {
		r := sized(list(160, 500), "")
		if some(0.4) {
			r.Limits = Resources(list(600, 900))
		}
		return r
	}
	run := Run(fmt.Sprint("seed-", seed))
	for i := range 8 {
		task := Task(fmt.Sprint("t", i), make([]string, 1+random.IntN(3))...)
		spec, override := &task.TaskSpec.TaskSpec, tektonv1.PipelineTaskRunSpec{PipelineTaskName: task.Name}
		for j := range spec.Steps {
			step := &spec.Steps[j]
			if step.ComputeResources = resources(); some(0.3) {
				step.Script, step.Command = "", []string{"true"}
			}
			if some(0.2) {
				step.WorkingDir = "src"
			}
		}
		if some(0.4) {
			spec.StepTemplate = &tektonv1.StepTemplate{ComputeResources: resources()}
		}
		if some(0.4) {
			task.Sidecar("").TaskSpec.Sidecars[0].ComputeResources = resources()
			if some(0.5) {
				override.SidecarSpecs = []tektonv1.TaskRunSidecarSpec{{Name: "side0", ComputeResources: resources()}}
			}
		}
		if some(0.3) {
			override.StepSpecs = []tektonv1.TaskRunStepSpec{{Name: "s0", ComputeResources: resources()}}
		} else if some(0.4) {
			override.ComputeResources = new(resources())
		}
		if some(0.2) {
			override.PodTemplate = &pod.Template{RuntimeClassName: &runtimeClass}
		}
		run.Override(override)
		run.Spec.PipelineSpec.Tasks = append(run.Spec.PipelineSpec.Tasks, task.PipelineTask)
	}
	return run
}

var _ = Describe("Predicted requests equal those of Tekton's pods", func() {
	var w *World
	var runtimeClass string
	BeforeEach(func() {
		w = NewWorld(Queue("gpu-flavor", "cpu=200 memory=200Gi ephemeral-storage=200Gi nvidia.com/gpu=8"))
		runtimeClass = w.Namespace
		Expect(Client.Create(context.Background(), &nodev1.RuntimeClass{
			ObjectMeta: metav1.ObjectMeta{Name: runtimeClass}, Handler: "kata", Overhead: &nodev1.Overhead{PodFixed: Resources("cpu=250m memory=160Mi")},
		})).To(Succeed())
	})
	limitRange := func(item corev1.LimitRangeItem) {
		item.Type = corev1.LimitTypeContainer
		w.Create(&corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Name: "limits"}, Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{item}}})
	}
	features := func() *RunBuilder {
		action := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "tekton.dev/v1beta1", "kind": "StepAction", "metadata": map[string]any{"name": "act"}, "spec": map[string]any{"image": Image, "script": "true"},
		}}
		w.Create(action)
		templated, limited, acting := Task("step-template", "cpu=300m", ""), Task("limits-only", "", "cpu=100m"), Task("step-action", "", "")
		templated.TaskSpec.StepTemplate = &tektonv1.StepTemplate{ComputeResources: sized("cpu=100m memory=64Mi", "")}
		limited.TaskSpec.Steps[0].ComputeResources = sized("", "cpu=700m memory=700Mi ephemeral-storage=1Gi")
		acting.TaskSpec.StepTemplate = templated.TaskSpec.StepTemplate
		acting.TaskSpec.Steps[0] = tektonv1.Step{Name: "s0", Ref: &tektonv1.Ref{Name: "act"}, ComputeResources: sized("cpu=450m", "")}
		return Run("features", templated, limited, acting, Task("nothing", "", "", ""), Task("gpu", "cpu=500m nvidia.com/gpu=2"), Task("overhead", "cpu=500m"),
			Task("specs", "cpu=100m memory=100Mi", "cpu=200m").Sidecar("cpu=150m memory=150Mi"), Task("task-level", "cpu=900m", "", ""), Task("task-limits", "", ""),
			Task("sidecar", "cpu=100m").Sidecar("cpu=400m").Sidecar("").Yields("out", "x"),
		).Override(tektonv1.PipelineTaskRunSpec{
			PipelineTaskName: "specs",
			StepSpecs:        []tektonv1.TaskRunStepSpec{{Name: "s0", ComputeResources: sized("cpu=600m", "")}},
			SidecarSpecs:     []tektonv1.TaskRunSidecarSpec{{Name: "side0", ComputeResources: sized("memory=200Mi", "")}},
		}).Override(tektonv1.PipelineTaskRunSpec{PipelineTaskName: "task-level", ComputeResources: new(sized("cpu=1 memory=1000Mi", ""))}).
			Override(tektonv1.PipelineTaskRunSpec{PipelineTaskName: "task-limits", ComputeResources: new(sized("", "cpu=800m"))}).
			TaskTemplate("overhead", &pod.Template{RuntimeClassName: &runtimeClass})
	}
	someLimits := corev1.LimitRangeItem{DefaultRequest: Resources("cpu=250m memory=200Mi"), Default: Resources("cpu=1 memory=1Gi"), Min: Resources("cpu=50m")}

	It("for each feature of a task", func() { expectPredicted(w, features()) })

	DescribeTable("under a LimitRange", func(item corev1.LimitRangeItem) {
		limitRange(item)
		expectPredicted(w, features())
	},
		Entry("with defaults and a minimum", someLimits),
		Entry("with only a maximum", corev1.LimitRangeItem{Max: Resources("cpu=1 memory=1Gi")}),
	)

	DescribeTable("for random combinations", func(seed int) {
		if seed%2 == 0 {
			limitRange(someLimits)
		}
		expectPredicted(w, randomRun(uint64(seed), runtimeClass))
	}, Entry(nil, 1), Entry(nil, 2), Entry(nil, 3), Entry(nil, 4))

	It("for every kind of matrix", func() {
		expectPredicted(w, Run("matrices",
			Task("spliced", "cpu=100m").Over("x", "$(params.list)", "extra"),
			Task("starred", "cpu=200m").Over("x", "$(params.list[*])").Over("y", "$(params.list[1])"),
			Task("included", "cpu=300m").Over("x", "1", "2").Include("x=1 y=a").Include("x=3 y=b").Include("z=c"),
			Task("only-included", "cpu=400m").Include("x=1").Include("x=2"),
			Task("empty", "cpu=500m").Over("x"),
		).Param("list", "a", "b").Finally(Task("last", "cpu=600m").Over("x", "1", "2")))
	})

	It("with Tekton's default container resources and native sidecars", Serial, func() {
		ConfigureTekton("config-defaults", "default-container-resource-requirements", `
default: {requests: {cpu: 70m, memory: 70Mi}}
prefix-sidecar: {limits: {cpu: 330m}}
step-s1: {requests: {cpu: 410m}}
place-scripts: {requests: {memory: 990Mi}}
working-dir-initializer: {requests: {cpu: 990m}}`)
		ConfigureTekton("feature-flags", "enable-kubernetes-sidecar", "true")
		awaitTektonFlags(func(flags *tektonconfig.FeatureFlags) bool { return flags.EnableKubernetesSidecar })
		expectPredicted(w, features())
		expectPredicted(w, randomRun(5, runtimeClass))
		limitRange(someLimits)
		expectPredicted(w, randomRun(6, runtimeClass))
	})

	It("and a LimitRange's minimum does not keep a run out of a queue that only counts runs", func() {
		limitRange(someLimits)
		w.AddQueue("counted", Queue("general", "tekton.dev/pipelineruns=1"))
		w.Unmetered = true
		w.Submit(Run("counted", Task("a")).Queue("counted"))
		w.AwaitSuccess("counted")
	})
})
