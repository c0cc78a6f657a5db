package cli_test

import (
	"bytes"
	"context"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/tekqueue/tekqueue/internal/cli"
	. "github.com/tekqueue/tekqueue/test/builder"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const samples = "../../config/samples/"

func run(stdin string, args ...string) (stdout, stderr string, code int) {
	var out, errOut bytes.Buffer
	root := cli.New()
	root.SetArgs(args)
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&errOut)
	code = cli.Run(context.Background(), root)
	return out.String(), errOut.String(), code
}

func asYAML(runs ...*RunBuilder) (text string) {
	for _, r := range runs {
		data, _ := yaml.Marshal(r.PipelineRun)
		text += "---\n" + string(data)
	}
	return text
}

func TestPlanOutput(t *testing.T) {
	for _, format := range []string{"table", "json", "mermaid"} {
		t.Run(format, func(t *testing.T) {
			g, golden := NewWithT(t), "testdata/samples."+format
			out, errOut, code := run("", "plan", "-f", samples, "-o", format)
			g.Expect(errOut).To(BeEmpty())
			g.Expect(code).To(BeZero())
			if *update {
				g.Expect(os.WriteFile(golden, []byte(out), 0o644)).To(Succeed())
			}
			g.Expect(os.ReadFile(golden)).To(BeEquivalentTo(out))
		})
	}
}

func TestPlanSaysWhatIsMissing(t *testing.T) {
	out, _, _ := run(asYAML(Run("r", Task("a", "cpu=1").Over("arch", "ppc64le"), Task("b", "nvidia.com/gpu=1"))), "plan", "-f", "-", samples+"queues.yaml")
	NewWithT(t).Expect(out).To(And(
		ContainSubstring("no flavor suits PodSet ppc64le"), ContainSubstring("s390x-pool"),
		ContainSubstring("needs nvidia.com/gpu, which ClusterQueue builds does not cover; it covers cpu, memory")))
}

func TestPlanOfABarePipeline(t *testing.T) {
	out, _, code := run("", "plan", "-f", samples+"pipeline.yaml")
	NewWithT(t).Expect(code).To(BeZero())
	NewWithT(t).Expect(out).To(And(ContainSubstring("Run multi-arch"), ContainSubstring(`the matrix of task "build" is not known`)))
}

func TestAPipelineThatIsNotAmongTheFilesIsNamed(t *testing.T) {
	out, _, code := run("", "plan", "-f", samples+"multi-arch-run.yaml")
	NewWithT(t).Expect(code).To(BeZero())
	NewWithT(t).Expect(out).To(ContainSubstring(`Warning: the run is not sized: Pipeline "multi-arch" is not among the files`))
}

func TestMutate(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	g.Expect(os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(`{queueName: q, cel: {expressions: ['label("ns", plrNamespace)']}}`), 0o644)).To(Succeed())
	out, _, _ := run("\ufeffkind: Task\r\n---\r\nkind: PipelineRun\r\nmetadata: {name: r}\r\nspec: {}\r\n", "mutate", "--pipelinerun-file", "-", "--config-dir", dir, "-n", "team")
	g.Expect(out).To(MatchYAML(`{kind: PipelineRun, spec: {status: PipelineRunPending},
		metadata: {name: r, labels: {kueue.x-k8s.io/queue-name: q, ns: team, tekqueue.dev/managed: "true"}}}`))
}

func TestOneBadRunDoesNotHideTheOthers(t *testing.T) {
	g := NewWithT(t)
	out, errOut, code := run(asYAML(Run("bad", Task("a").After("a")), Run("good", Task("a"))), "plan", "-f", "-")
	g.Expect(code).To(Equal(1))
	g.Expect(errOut).To(ContainSubstring("bad: tasks wait for each other"))
	g.Expect(out).To(ContainSubstring("Run good"))
}

func TestUsersTextStaysText(t *testing.T) {
	hostile := asYAML(Run("r\x1b[2J\nclick", Task("a\"]\nclick t0 <script>\x1b[2J", "cpu=1"), Remote("b", "x\x1b", "name=%%{init}")))
	table, _, _ := run(hostile, "plan", "-f", "-")
	diagram, _, _ := run(hostile, "plan", "-f", "-", "-o", "mermaid")
	NewWithT(t).Expect(table + diagram).To(And(ContainSubstring("click"), Not(ContainSubstring("\x1b")), Not(ContainSubstring("\nclick"))))
	NewWithT(t).Expect(diagram).NotTo(Or(ContainSubstring("<script>"), ContainSubstring("%%{")))
}

func TestUsageErrors(t *testing.T) {
	for says, args := range map[string][]string{
		"give files with -f":         {"plan"},
		"json, mermaid, table":       {"plan", "-f", samples, "-o", "xml"},
		"absent.yaml: no such file":  {"plan", "-f", "absent.yaml"},
		"no PipelineRun or Pipeline": {"plan", "-f", samples + "queues.yaml"},
		`LocalQueue "nope"`:          {"plan", "-f", samples, "--queue", "nope"},
	} {
		_, errOut, code := run("", args...)
		NewWithT(t).Expect(errOut).To(ContainSubstring(says))
		NewWithT(t).Expect(code).To(Equal(1))
	}
}
