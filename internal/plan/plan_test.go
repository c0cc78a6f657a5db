package plan_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/placement"
	"github.com/tekqueue/tekqueue/internal/plan"
	. "github.com/tekqueue/tekqueue/test/builder"
)

func totals(p *plan.Plan) []string {
	var lines []string
	for _, set := range p.PodSets {
		lines = append(lines, fmt.Sprint(set.Name, ": ", set.Total))
	}
	return lines
}

func requiring(operator corev1.NodeSelectorOperator, archs ...string) *pod.Template {
	return &pod.Template{Affinity: placement.WithRequiredTerms(nil, []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelArchStable, Operator: operator, Values: archs}},
	}})}
}

type planCase struct {
	run    *RunBuilder
	queue  *QueueBuilder
	adjust func(*plan.Input)
	// want lists the PodSets, separated by semicolons.
	want string
	// says is part of a warning or obstacle. Without it there must be none.
	says string
}

func check(t *testing.T, cases map[string]planCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			p, err := c.run.Plan(cmp.Or(c.queue, Queue("anywhere", "cpu=1000")), c.adjust)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(strings.Join(totals(p), "; ")).To(Equal(c.want))
			if said := slices.Concat(p.Warnings, p.Obstacles); c.says == "" {
				g.Expect(said).To(BeEmpty())
			} else {
				g.Expect(said).To(ContainElement(ContainSubstring(c.says)))
			}
		})
	}
}

func TestPeak(t *testing.T) {
	custom := Task("approve")
	custom.Extract("")
	custom.TaskRef.APIVersion, custom.TaskRef.Kind = "example.dev/v1", "Approval"
	remote := Remote("remote", "bundles", "name=absent")
	check(t, map[string]planCase{
		"steps and sidecars add up": {run: Run("r", Task("a", "cpu=1", "cpu=2").Sidecar("cpu=4")), want: "main: cpu=7"},
		"a chain takes its largest": {run: Run("r", Task("a", "cpu=1"), Task("b", "cpu=3").After("a")), want: "main: cpu=3"},
		"branches need not be level": {
			run:  Run("r", Task("a", "cpu=5"), Task("b", "cpu=1").After("a"), Task("c", "cpu=1"), Task("d", "cpu=5").After("c")),
			want: "main: cpu=10",
		},
		"a result orders tasks":    {run: Run("r", Task("a", "cpu=2").Yields("x", "1"), Task("b", "cpu=3").Param("p", "$(tasks.a.results.x)")), want: "main: cpu=3"},
		"a guarded task counts":    {run: Run("r", Task("a", "cpu=2").Skipped(), Task("b", "cpu=3")), want: "main: cpu=5"},
		"a retry does not":         {run: Run("r", Task("a", "cpu=2").FailsAtFirst()), want: "main: cpu=2"},
		"finally runs on its own":  {run: Run("r", Task("a", "cpu=3")).Finally(Task("f", "cpu=2"), Task("g", "cpu=2")), want: "main: cpu=4"},
		"a matrix multiplies":      {run: Run("r", Task("a", "cpu=1").Over("x", "1", "2").Over("y", "1", "2", "3")), want: "main: cpu=6"},
		"an empty matrix is none":  {run: Run("r", Task("a", "cpu=9").Over("x").Over("y", "1"), Task("b", "cpu=1")), want: "main: cpu=1"},
		"include rows join or add": {run: Run("r", Task("a", "cpu=1").Over("x", "1", "2").Include("x=1 y=a").Include("x=3 y=b")), want: "main: cpu=3"},
		"an array param, without a star": {
			run: Run("r", Task("a", "cpu=1").Over("x", "$(params.list)")).Param("list", "a", "b", "c"), want: "main: cpu=3",
		},
		"a matrix from results": {
			run: Run("r", Task("a").Yields("r", "1", "2"), Task("b", "cpu=1").OverResult("x", "a", "r")), want: "main: cpu=4", says: "not known until it runs",
		},
		"a child pipeline sits between its neighbours": {
			run:  Run("r", Task("a", "cpu=4"), Child("c", Task("x", "cpu=2"), Task("y", "cpu=3")).After("a"), Task("b", "cpu=4").After("c"), Task("side", "cpu=1")),
			want: "main: cpu=6",
		},
		"a custom task orders but takes nothing": {
			run: Run("r", Task("a", "cpu=2"), custom.After("a"), Task("b", "cpu=3").After("approve")), want: "main: cpu=3", says: "custom task",
		},
		"an unmatched reference is named": {run: Run("r", remote), want: "main: cpu=0", says: "name=absent"},
	})
}

func TestArchitecture(t *testing.T) {
	pools := Queue("arm64", "cpu=100", "amd64", "cpu=100")
	one := func() *TaskBuilder { return Task("a", "cpu=1") }
	check(t, map[string]planCase{
		"from the matrix, in any spelling": {
			run: Run("r", one().Over("ARCH", "x86_64", "linux/amd64", "aarch64", "linux/arm64/v8", "linux-m2xlarge/arm64")), want: "amd64: cpu=2; arm64: cpu=3",
		},
		"a selector beats the matrix": {run: Run("r", one().Over("arch", "amd64", "arm64")).Template(Selecting("kubernetes.io/arch=s390x")), want: "s390x: cpu=2"},
		"from affinity, through a param": {
			run: Run("r", one().Over("cpu", "arm64", "s390x")).TaskTemplate("a", requiring(corev1.NodeSelectorOpIn, "$(params.cpu)")), want: "arm64: cpu=1; s390x: cpu=1",
		},
		"from the annotated param": {run: Run("r", one().Param("PLATFORM", "linux/arm64")).Annotate(v1alpha1.ArchParamAnnotation, "PLATFORM"), want: "arm64: cpu=1"},
		"none turns params off":    {run: Run("r", one().Over("arch", "amd64", "arm64")).Annotate(v1alpha1.ArchParamAnnotation, "none"), want: "main: cpu=2"},
		"PLATFORM and GOARCH are not defaults": {
			run: Run("r", one().Over("PLATFORM", "linux/arm64").Over("GOARCH", "s390x")), want: "main: cpu=1",
		},
		"an operating system is not one": {
			run: Run("r", one().Over("platform", "linux", "mac", "windows")), want: "main: cpu=3",
			adjust: func(in *plan.Input) { in.Config.ArchParams = []string{"platform"} },
		},
		"the default, when the queue has it": {run: Run("r", one()), queue: pools, want: "amd64: cpu=1"},
		"the default, when the run has it":   {run: Run("r", one(), Task("b", "cpu=2").Over("arch", "amd64")), want: "amd64: cpu=3"},
		"no default under any":               {run: Run("r", one()), queue: pools, want: "main: cpu=1", adjust: func(in *plan.Input) { in.Config.DefaultArch = "any" }},
		"no default against a selector":      {run: Run("r", one()).Template(Selecting("node-type=arm64")), queue: pools, want: "main: cpu=1"},
		"no default against affinity":        {run: Run("r", one()).Template(requiring(corev1.NodeSelectorOpNotIn, "amd64")), queue: pools, want: "main: cpu=1"},
		"a misspelt selector is pointed out": {run: Run("r", one()).Template(Selecting("kubernetes.io/arch=aarch64")), want: "arm64: cpu=1", says: `nodes spell "arm64"`},
		"any text makes a valid name":        {run: Run("r", one()).Template(Selecting("kubernetes.io/arch=My_Chip")), want: "my-chip: cpu=1"},
		"missing from the queue": {
			run: Run("r", one().Over("arch", "s390x")), queue: pools, want: "s390x: cpu=1", says: "there are arm64 (kubernetes.io/arch=arm64,node-type=arm64), amd64",
		},
		"missing from the nodes": {
			run: Run("r", one().Over("arch", "s390x")), want: "s390x: cpu=1", says: "nodes have amd64",
			adjust: func(in *plan.Input) { in.Cluster.NodeArchs = []string{"amd64"} },
		},
	})
}

func TestPodSets(t *testing.T) {
	gpus := Queue("amd64", "cpu=100 nvidia.com/gpu=0", "gpu-flavor", "cpu=100 nvidia.com/gpu=8")
	declare := func(r *RunBuilder, name, amount string) *RunBuilder {
		return r.Annotate(v1alpha1.RequestsAnnotationPrefix+name, amount)
	}
	var zones []string
	for i := range 30 {
		zones = append(zones, fmt.Sprint("z", i))
	}
	check(t, map[string]planCase{
		"a GPU gets its own": {run: Run("r", Task("a", "cpu=1"), Task("b", "cpu=2 nvidia.com/gpu=1")), queue: gpus, want: "amd64: cpu=1; amd64-2: cpu=2 nvidia.com/gpu=1"},
		"unless a volume ties them": {
			run:   Run("r", Task("a", "cpu=1").Mounts("w"), Task("b", "cpu=2 nvidia.com/gpu=1").Mounts("w").After("a"), Task("c", "cpu=4")).Volume("w", corev1.ReadWriteOnce),
			queue: gpus, want: "amd64: cpu=2 nvidia.com/gpu=1; amd64-2: cpu=4",
		},
		"a task of no architecture follows its volume": {
			run: Run("r", Task("a", "cpu=1").Mounts("w"), Task("b", "cpu=2").Over("arch", "arm64").Mounts("w").After("a")).Volume("w", corev1.ReadWriteOnce), want: "arm64: cpu=2",
		},
		"past the limit, alike ones merge": {
			run: Run("r", Task("a", "cpu=1").Over("z", zones...)).TaskTemplate("a", Selecting("zone=$(params.z)")), want: "main: cpu=30",
		},
		"only what is covered": {run: Run("r", Task("a", "cpu=1 memory=1Gi")), queue: Queue("anywhere", "tekton.dev/pipelineruns=5"), want: "main: nothing; run: tekton.dev/pipelineruns=1"},
		"an uncovered device":  {run: Run("r", Task("a", "cpu=1 nvidia.com/gpu=1")), want: "main: cpu=1 nvidia.com/gpu=1", says: "nvidia.com/gpu, which ClusterQueue queue does not cover; it covers cpu"},
		"declared is a floor":  {run: declare(declare(Run("r", Task("a", "cpu=1")), "cpu", "3"), "vm", "2"), queue: Queue("anywhere", "cpu=8 vm=2"), want: "main: cpu=3; run: vm=2"},
		"and not a ceiling":    {run: declare(Run("r", Task("a", "cpu=5")), "cpu", "3"), want: "main: cpu=5"},
		"declared sizing infers nothing": {
			run: declare(Run("r", Task("a", "cpu=5").Over("arch", "arm64")), "vm", "2"), queue: Queue("anywhere", "vm=2 tekton.dev/pipelineruns=1"),
			adjust: func(in *plan.Input) { in.Config.Sizing = v1alpha1.SizingDeclared }, want: "main: tekton.dev/pipelineruns=1 vm=2",
		},
		"cut to whole pods, with the memory that they can use": {
			run: Run("r", Task("a", "cpu=2 memory=1Gi").Over("z", zones...)), queue: Queue("anywhere", "cpu=5 memory=100Gi"), want: "main: cpu=4 memory=2Gi", says: "waves",
		},
		"two PodSets share one flavor's quota": {
			run: Run("r", Task("a", "cpu=1").Over("arch", "amd64", "arm64").Over("z", zones...)), queue: Queue("anywhere", "cpu=6"), want: "amd64: cpu=3; arm64: cpu=3", says: "waves",
		},
		"or take turns in one PodSet": {run: Run("r", Task("a", "cpu=4").Over("arch", "amd64", "arm64")), queue: Queue("anywhere", "cpu=6"), want: "main: cpu=4", says: "waves"},
		"never below the largest pod": {run: Run("r", Task("a", "cpu=9"), Task("b", "cpu=1")), queue: Queue("anywhere", "cpu=6"), want: "main: cpu=9", says: `a single pod, of task "a"`},
		"a started run asks for what is left": {
			run: Run("r", Task("a", "cpu=9"), Task("b", "cpu=1").OverResult("arch", "a", "r")), want: "s390x: cpu=2",
			adjust: func(in *plan.Input) {
				in.Progress = map[string]plan.TaskProgress{
					"a": {Done: true}, "b": {Cells: []tektonv1.Params{Resolver("", "arch=s390x").Params}, Largest: plan.Amounts{"cpu": 2000}},
				}
			},
		},
	})
}

func TestRefusals(t *testing.T) {
	nested := Task("leaf")
	for range plan.MaxNesting + 1 {
		nested = Child("c", nested)
	}
	thousand := strings.Split(strings.Repeat("x", 1000), "")
	for says, run := range map[string]*RunBuilder{
		`"a" after "b" after "a"`:            Run("r", Task("a").After("b"), Task("b").After("a")),
		`depends on "ghost"`:                 Run("r", Task("a").After("ghost")),
		`two tasks are named "a"`:            Run("r", Task("a"), Task("a")),
		"more than 2000 tasks":               Ladder(plan.MaxTasks+1, 1),
		"limit of 300000 cells":              Run("r", Task("a").Over("x", thousand...).Over("y", thousand...).Over("z", thousand...)),
		"nest deeper":                        Run("r", nested),
		"more memory than the limit of 16Ti": Run("r", Task("a", "memory=7Ei")),
		"on-eviction":                        Run("r", Task("a")).Annotate(v1alpha1.OnEvictionAnnotation, "never"),
	} {
		_, err := run.Plan(nil)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(says)))
	}
}

func TestPinnedPlanSuitsOnlyItsFlavor(t *testing.T) {
	g := NewWithT(t)
	p, err := Run("r", Task("a", "cpu=1")).Plan(Queue("general", "cpu=4", "gpu-flavor", "cpu=4", "anywhere", "cpu=4"), func(in *plan.Input) {
		in.Pins = map[string][]string{"earlier-name": {"anywhere"}}
	})
	g.Expect(err).NotTo(HaveOccurred())
	for _, flavor := range Flavors()[:3] {
		needs := p.PodSets[0].Needs
		g.Expect(placement.Allows(needs.Selector, needs.Terms, flavor.Spec.NodeLabels)).To(Equal(flavor.Name == "anywhere"), flavor.Name)
	}
}

func TestCapacityInACohort(t *testing.T) {
	queue := func(name, cohort, nominal, borrowing, lending string) kueue.ClusterQueue {
		q := Queue("anywhere", "cpu="+nominal).In(cohort)
		quota := &q.Spec.ResourceGroups[0].Flavors[0].Resources[0]
		if q.Name = name; borrowing != "" {
			quota.BorrowingLimit = new(resource.MustParse(borrowing))
		}
		if lending != "" {
			quota.LendingLimit = new(resource.MustParse(lending))
		}
		return *q.ClusterQueue
	}
	cohort := func(name, parent string) kueue.Cohort {
		return kueue.Cohort{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: kueue.CohortSpec{ParentName: kueue.CohortReference(parent)}}
	}
	objects := plan.QueueObjects{
		ClusterQueues: []kueue.ClusterQueue{
			queue("alone", "", "3", "", ""), queue("greedy", "left", "1", "", ""), queue("modest", "left", "2", "1", ""), queue("mean", "right", "10", "", "4"),
			queue("looped", "x", "5", "", ""),
		},
		Cohorts: []kueue.Cohort{cohort("left", "top"), cohort("right", "top"), cohort("x", "y"), cohort("y", "x")},
	}
	for name, want := range map[string]int64{"alone": 3000, "greedy": 7000, "modest": 3000, "mean": 13000, "looped": 5000} {
		NewWithT(t).Expect(objects.Queue(name).Groups[0].Flavors[0].Capacity).To(Equal(plan.Amounts{"cpu": want}), name)
	}
}

func BenchmarkPlan(b *testing.B) {
	for _, size := range [][2]int{{10, 1}, {100, 1}, {1000, 1}, {10, 256}, {100, 256}, {1000, 256}} {
		run := Ladder(size[0], size[1])
		b.Run(fmt.Sprintf("tasks=%d/cells=%d", size[0], size[1]), func(b *testing.B) {
			for b.Loop() {
				if _, err := run.Plan(nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
