package corpus_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/cli"
	"github.com/tekqueue/tekqueue/internal/plan"
	"github.com/tekqueue/tekqueue/internal/resolve"
)

// corpus is a folder of real pipelines, one repository in each subfolder. They are not ours to ship.
func corpus(tb testing.TB) string {
	tb.Helper()
	dir := os.Getenv("TEKQUEUE_CORPUS")
	if dir == "" {
		tb.Skip("TEKQUEUE_CORPUS is not set")
	}
	return dir
}

type printed struct {
	Name    string
	PodSets []struct {
		Name         string
		NodeSelector map[string]string
	}
	Tasks []struct {
		Name, PodSet string
		Requests     corev1.ResourceList
	}
	Warnings []string
}

func planFiles(t *testing.T, paths ...string) (plans []printed) {
	t.Helper()
	var out, errOut bytes.Buffer
	root := cli.New()
	root.SetArgs(append([]string{"plan", "-o", "json", "-f"}, paths...))
	root.SetOut(&out)
	root.SetErr(&errOut)
	NewWithT(t).Expect(cli.Run(t.Context(), root)).To(BeZero(), errOut.String())
	for decoder := json.NewDecoder(&out); decoder.More(); {
		plans = append(plans, printed{})
		NewWithT(t).Expect(decoder.Decode(&plans[len(plans)-1])).To(Succeed())
	}
	return plans
}

func TestEveryRunAndPipelinePlans(t *testing.T) {
	dir, count := corpus(t), 0
	tasks := []string{filepath.Join(dir, "konflux-ci+build-definitions/task"), filepath.Join(dir, "tektoncd+catalog/task/git-clone"), filepath.Join(dir, "tektoncd+catalog/task/buildah")}
	NewWithT(t).Expect(filepath.WalkDir(dir, func(path string, _ os.DirEntry, err error) error {
		text, _ := os.ReadFile(path)
		if filepath.Ext(path) == ".yaml" && bytes.Contains(append([]byte("\n"), text...), []byte("\nkind: Pipeline")) {
			count++
			t.Run(filepath.Base(path), func(t *testing.T) {
				NewWithT(t).Expect(planFiles(t, append([]string{path}, tasks...)...)).To(HaveEach(HaveField("PodSets", Not(BeEmpty()))))
			})
		}
		return err
	})).To(Succeed())
	NewWithT(t).Expect(count).To(BeNumerically(">=", 14))
}

func TestKonfluxBuildsAreSizedAndNotPinned(t *testing.T) {
	g, dir := NewWithT(t), corpus(t)
	run := filepath.Join(t.TempDir(), "run.yaml")
	g.Expect(os.WriteFile(run, []byte(konfluxRun), 0o644)).To(Succeed())
	p := planFiles(t, run, filepath.Join(dir, "konflux-ci+build-definitions"))[0]
	var builds []string
	for _, cell := range p.Tasks {
		if cell.Name == "build-images" {
			builds = append(builds, cell.PodSet+" "+cell.Requests.Cpu().String())
		}
	}
	g.Expect(builds).To(Equal(slices.Repeat([]string{"main 7500m"}, 4)))
	g.Expect(p.PodSets).To(HaveEach(HaveField("NodeSelector", BeEmpty())))
	g.Expect(p.Warnings).To(BeEmpty())
}

func TestAnOperatingSystemIsNotAnArchitecture(t *testing.T) {
	p := planFiles(t, filepath.Join(corpus(t), "tektoncd+pipeline/examples/v1/pipelineruns/beta/pipelinerun-with-matrix.yaml"))[0]
	NewWithT(t).Expect(p.Tasks).To(HaveEach(HaveField("PodSet", "main")))
}

func TestTheCatalogsMultiArchBuild(t *testing.T) {
	p := planFiles(t, filepath.Join(corpus(t), "tektoncd+catalog"))[0]
	NewWithT(t).Expect(p.Tasks).To(HaveExactElements(
		HaveField("PodSet", "amd64"), HaveField("PodSet", "amd64"), HaveField("PodSet", "arm64"), HaveField("PodSet", "amd64"), HaveField("PodSet", "amd64")))
}

const konfluxRun = `
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {name: build}
spec:
  pipelineRef: {name: docker-build-multi-platform-oci-ta}
  params:
    - {name: build-platforms, value: [linux/x86_64, linux/arm64, linux/s390x, linux/ppc64le]}
`

func BenchmarkKonflux(b *testing.B) {
	g := NewWithT(b)
	objects, err := resolve.ReadFiles(b.Context(), []string{"-", filepath.Join(corpus(b), "konflux-ci+build-definitions")}, strings.NewReader(konfluxRun))
	g.Expect(err).NotTo(HaveOccurred())
	for b.Loop() {
		input := plan.Input{Run: &objects.Runs[0], Config: v1alpha1.DefaultConfiguration()}
		if input.Pipeline, err = resolve.Pipeline(b.Context(), resolve.Files{Objects: objects}, input.Run, resolve.Started{}); err == nil {
			_, err = plan.Build(input)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}
