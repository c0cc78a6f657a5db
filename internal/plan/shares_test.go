package plan_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"pgregory.net/rapid"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/plan"
	. "github.com/tekqueue/tekqueue/test/builder"
	"github.com/tekqueue/tekqueue/test/seeded"
)

func charged(podSet kueue.PodSet) plan.Amounts {
	total := plan.Amounts{}
	total.Add(plan.AmountsOf(resourcehelper.PodRequests(&corev1.Pod{Spec: podSet.Template.Spec}, resourcehelper.PodResourcesOptions{})), int64(podSet.Count))
	return total
}

func TestShares(t *testing.T) {
	limits := func(least, most string) func(*plan.Input) {
		return func(in *plan.Input) {
			in.Cluster.LimitRanges = []corev1.LimitRange{{Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{
				{Type: corev1.LimitTypeContainer, Min: Resources(least), Max: Resources(most)},
			}}}}
		}
	}
	stages := func(first, second string) *RunBuilder {
		return Run("r", Task("a", first), Task("b", second).After("a"))
	}
	for name, c := range map[string]planCase{
		"one pod is one share":            {run: Run("r", Task("a", "cpu=7500m memory=4Gi")), want: "1 x cpu=7500m memory=4Gi"},
		"a share for each like cell":      {run: Run("r", Task("a", "cpu=700m").Over("n", "1", "2", "3")), want: "3 x cpu=700m"},
		"as fine as the next stage needs": {run: stages("cpu=8", "cpu=1"), want: "8 x cpu=1"},
		"GPUs stay whole":                 {run: stages("cpu=8 nvidia.com/gpu=2", "cpu=1 nvidia.com/gpu=1"), want: "2 x cpu=4 nvidia.com/gpu=1"},
		"bytes round up for a finer cut":  {run: stages("cpu=7500m memory=3Gi", "cpu=500m"), want: "15 x cpu=500m memory=214748365"},
		"but not at the cost of a run":    {run: stages("cpu=7500m memory=4Gi", "cpu=500m"), want: "4 x cpu=1875m memory=1Gi"},
		"above a LimitRange's minimum":    {run: stages("cpu=8", "cpu=1"), adjust: limits("cpu=2", ""), want: "4 x cpu=2"},
		"below its maximum":               {run: Run("r", Task("a", "cpu=2", "cpu=2", "cpu=2")), adjust: limits("", "cpu=2"), want: "3 x cpu=2"},
		"a pods quota is not inflated": {
			run: Run("r", Task("a", "cpu=1"), Task("b", "cpu=1"), Task("c", "cpu=500m")), queue: Queue("anywhere", "cpu=8 pods=10"), want: "3 x cpu=834m pods=1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			p, err := c.run.Plan(cmp.Or(c.queue, Queue("anywhere", "cpu=64 memory=64Gi nvidia.com/gpu=4")), c.adjust)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(fmt.Sprint(p.PodSets[0].Count, " x ", p.PodSets[0].Share)).To(Equal(c.want))
		})
	}
}

func TestSharesCoverTheTotalAndFitTheQueue(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		g := NewWithT(t)
		p, err := RandomRun(t, true).Plan(RandomQueue(t))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(p.Obstacles).To(BeEmpty())
		podSets, err := p.WorkloadPodSets()
		g.Expect(err).NotTo(HaveOccurred())
		for i, set := range p.PodSets {
			got := charged(podSets[i])
			g.Expect(got["cpu"]).To(Equal(set.Total["cpu"]))
			g.Expect(got["memory"] - set.Total["memory"]).To(BeNumerically("~", 64, 64))
		}
		record, err := plan.RecordOf(podSets)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(record.Encode()).To(Equal(podSets[0].Template.Annotations[v1alpha1.PlanAnnotation]))
	})
}

// The order here comes from the run itself, not from the plan's graph.
func TestNoOrderOfExecutionExceedsThePlan(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		run := RandomRun(t, false)
		p, err := run.Plan(nil)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		type cell struct {
			task string
			plan.Group
		}
		var waiting, running []cell
		for _, task := range p.Tasks {
			for _, group := range task.Groups {
				waiting = append(waiting, slices.Repeat([]cell{{task.Name, group}}, group.Count)...)
			}
		}
		blocked := func(c cell) bool {
			i := slices.IndexFunc(run.Spec.PipelineSpec.Tasks, func(task tektonv1.PipelineTask) bool { return task.Name == c.task })
			return slices.ContainsFunc(slices.Concat(waiting, running), func(other cell) bool {
				return (i < 0 && other.task[0] == 't') || (i >= 0 && slices.Contains(run.Spec.PipelineSpec.Tasks[i].RunAfter, other.task))
			})
		}
		for len(waiting)+len(running) > 0 {
			for i := len(waiting) - 1; i >= 0; i-- {
				if c := waiting[i]; !blocked(c) {
					running, waiting = append(running, c), slices.Delete(waiting, i, i+1)
				}
			}
			for _, set := range p.PodSets {
				used := plan.Amounts{}
				for _, c := range running {
					if c.PodSet == set.Name {
						used.Add(c.Requests, 1)
					}
				}
				if !used.Within(set.Total) {
					t.Fatalf("PodSet %s uses %s of %s", set.Name, used, set.Total)
				}
			}
			i := rapid.IntRange(0, len(running)-1).Draw(t, "next to end")
			running = slices.Delete(running, i, i+1)
		}
	})
}

// Workloads outlive releases, so this text must always read the same.
func TestReadsFormat1(t *testing.T) {
	g := NewWithT(t)
	const stored = `{"version":1,"queue":"ab","unmetered":true,"mayWait":true,"provisional":true,"pinned":true,"uncounted":["memory"],"floors":{"amd64":{"cpu":1}},` +
		`"countsPods":true,"tasks":[{"name":"a"},{"name":"b","after":[0],"finally":true,"open":true,"keys":["arch"],"groups":[{"values":["x86_64"],"count":2,` +
		`"podSet":"amd64","arch":"amd64","requests":{"cpu":500},"shared":{"zone":"a"},"volumes":[{"name":"src","sharing":"node"}],"detached":true}]}]}`
	record, err := plan.DecodeRecord(stored)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(record.Encode()).To(MatchJSON(stored))
	_, err = plan.DecodeRecord(`{"version":2}`)
	g.Expect(err).To(MatchError(ContainSubstring("format 2")))
}

func FuzzParseArch(f *testing.F) {
	for _, seed := range []string{"linux/arm64/v8", " X86_64 ", "linux-ppc64el", "//"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if arch := plan.ParseArch(text); plan.ParseArch(arch) != arch {
			t.Fatalf("%q gives %q, which is not Go's name", text, arch)
		}
	})
}
