package resolve_test

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/plan"
	"github.com/tekqueue/tekqueue/internal/resolve"
	. "github.com/tekqueue/tekqueue/test/builder"
)

const task = `apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: build
spec:
  workspaces:
    - {name: src, readOnly: yes}
  steps:
    - name: first
      computeResources:
        requests:
          cpu: 2
`

func read(text string) (*resolve.Objects, error) {
	return resolve.ReadFiles(context.Background(), []string{"-"}, strings.NewReader(text))
}

func TestFilesAsPeopleKeepThem(t *testing.T) {
	want, err := read(task)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	NewWithT(t).Expect(want.Tasks[0].Spec.Workspaces[0].ReadOnly).To(BeTrue())
	compact, _ := yaml.YAMLToJSON([]byte(task))
	var tabbed bytes.Buffer
	_ = json.Indent(&tabbed, compact, "", "\t")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(task)
	for name, text := range map[string]string{
		"CRLF and a BOM":   "\ufeff" + strings.ReplaceAll(task, "\n", "\r\n"),
		"UTF-16":           wide,
		"JSON":             tabbed.String(),
		"a List":           `{"apiVersion":"v1","kind":"List","items":[` + string(compact) + `]}`,
		"a JSON array":     "[" + string(compact) + "]",
		"among other text": "# about\n---\n---\nkind: Secret\napiVersion: v1\n---\n" + task + "...\n---\nresources: [a.yaml]\n---\n",
		"v1beta1":          strings.NewReplacer("/v1", "/v1beta1", "computeResources", "resources").Replace(task),
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			got, err := read(text)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(got.Tasks).To(HaveLen(1))
			g.Expect(got.Tasks[0].Spec).To(Equal(want.Tasks[0].Spec))
			g.Expect(got.Notes).To(BeEmpty())
		})
	}
}

func TestPlaceholdersAreUnknownValues(t *testing.T) {
	g := NewWithT(t)
	got, err := read("apiVersion: tekton.dev/v1\nkind: PipelineRun\nspec:\n  params:\n  - name: a\n    value: {{ repo_url }}/x\n  - name: b\n    value: '{{revision}}'\n")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(got.Runs[0].Spec.Params).To(HaveExactElements(HaveField("Value.StringVal", "$(repo_url)/x"), HaveField("Value.StringVal", "$(revision)")))
}

func TestErrorsGiveFileLineAndCause(t *testing.T) {
	for text, says := range map[string]string{
		strings.Replace(task, "cpu: 2", "cpu: two", 1):                   "stdin: line 12: Task.spec.steps[0].computeResources.requests.cpu: quantities must match",
		"---\n\n" + strings.Replace(task, "name: first", "name: [a]", 1): "stdin: line 11: Task.spec.steps[0].name: json: cannot unmarshal array",
		strings.Replace(task, "  steps:", "\tsteps:", 1):                 "stdin: line 8: found character",
		strings.Replace(task, "/v1", "/v9", 1):                           `stdin: line 1: cannot read apiVersion "tekton.dev/v9"`,
		task + "          cpu: 3\n":                                      `line 13: mapping key "cpu" already defined`,
		strings.Replace(task, "cpu: 2", `cpu: "1e-999999999"`, 1):        "stdin: line 12: Task.spec.steps[0].computeResources.requests.cpu: a quantity's exponent",
		"```yaml\n" + task:                                               "stdin: line 1: found character",
		"\njust words":                                                   "stdin: line 2: expected a Kubernetes object",
		strings.Repeat("[", 20000):                                       "exceeded max depth",
	} {
		_, err := read(text)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(says)))
	}
}

func TestAMisnamedFieldIsNotSilent(t *testing.T) {
	got, _ := read(strings.Replace(task, "computeResources", "resources", 1))
	NewWithT(t).Expect(got.Notes).To(ConsistOf(ContainSubstring(`unknown field "spec.steps[0].resources"`)))
}

func TestRemoteReferencesMatchByName(t *testing.T) {
	version := func(v string) string {
		return strings.Replace(task, "  name: build", "  name: build\n  labels: {app.kubernetes.io/version: '"+v+"'}", 1) + "---\n"
	}
	objects, _ := read(version("0.1") + version("0.2"))
	for params, want := range map[string]string{
		"bundle=r.example/task:1 name=build kind=task":          "0.2",
		"name=build version=0.1":                                "0.1",
		"url=https://example.com/r.git pathInRepo=a/build.yaml": "0.2",
		"url=https://example.com/a/build.yaml?raw=1":            "0.2",
		"name=other": "",
	} {
		found, err := resolve.Files{Objects: objects}.Task(context.Background(), resolve.Ref{Resolver: "any", Params: Resolver("", params).Params})
		if want == "" {
			NewWithT(t).Expect(err).To(MatchError(resolve.ErrNoMatch))
		} else {
			NewWithT(t).Expect(found.Labels).To(HaveKeyWithValue("app.kubernetes.io/version", want))
		}
	}
}

// FuzzPlanFiles takes any text all the way to a Workload.
func FuzzPlanFiles(f *testing.F) {
	for _, run := range []*RunBuilder{
		Ladder(3, 8), Run("r", Child("c", Task("a", "cpu=1").Mounts("w").Include("arch=arm64"))).Volume("w", corev1.ReadWriteOnce).Template(Selecting("a=$(params.arch)")),
	} {
		text, _ := yaml.Marshal(run.PipelineRun)
		queue, _ := yaml.Marshal(Queue("anywhere", "cpu=2 pods=3").ClusterQueue)
		f.Add(task + "---\n" + string(text) + "---\n" + string(queue))
	}
	f.Fuzz(func(t *testing.T, text string) {
		objects, err := read(text)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "stdin: ") {
				t.Fatalf("the error does not name the file: %v", err)
			}
			return
		}
		for i := range objects.Runs {
			input := plan.Input{Run: &objects.Runs[i], Config: v1alpha1.DefaultConfiguration()}
			input.Queue, _ = objects.QueueFor("", "")
			input.Cluster, _ = objects.Settings("")
			if input.Pipeline, err = resolve.Pipeline(t.Context(), resolve.Files{Objects: objects}, input.Run, resolve.Started{}); err != nil {
				continue
			}
			if p, err := plan.Build(input); err == nil && slices.ContainsFunc(p.PodSets, func(s *plan.PodSet) bool { return s.Count < 1 }) {
				t.Fatal("a PodSet has no shares")
			}
		}
	})
}
