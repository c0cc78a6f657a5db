package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	configapi "sigs.k8s.io/kueue/apis/config/v1beta2"
	"sigs.k8s.io/yaml"

	"github.com/tekqueue/tekqueue/internal/config"
	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
	"github.com/tekqueue/tekqueue/test/sandbox"
)

// blocks returns the fenced code of one language in a page.
func blocks(page, language string) (found []string) {
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatch(string(Must(os.ReadFile(page))), -1) {
		found = append(found, match[1])
	}
	return found
}

func followingTheDocs() {
	It("can apply all of their YAML, and its runs succeed", func() {
		w, applied := NewWorld(nil), 0
		pages := append([]string{sandbox.RepoPath("docs/quick-start.md")}, Must(filepath.Glob(sandbox.RepoPath("docs/*.md")))...)
		for _, page := range pages {
			for _, block := range blocks(page, "yaml") {
				By(page + ": " + strings.SplitN(block, "\n", 2)[0])
				switch {
				case strings.HasPrefix(block, "# config.yaml"):
					Must(config.Parse([]byte(block)))
				case strings.HasPrefix(block, "# Kueue's"):
					Expect(yaml.UnmarshalStrict([]byte(block), &configapi.Configuration{})).To(Succeed())
				default:
					Must(Sandbox.Kubectl(ctx, "apply", "-n", w.Namespace, "-f", tempFile(block)))
					applied++
				}
			}
		}
		var runs tektonv1.PipelineRunList
		Expect(Client.List(ctx, &runs, client.InNamespace(w.Namespace))).To(Succeed())
		Expect(len(runs.Items)).To(BeNumerically(">=", 4))
		Expect(applied).To(BeNumerically(">", len(runs.Items)))
		for _, run := range runs.Items {
			w.AwaitSuccess(run.Name)
		}
		Expect(w.Pods().Placements()).To(ContainElements("build@arm64", "train@gpu"))
	})

	It("can uninstall without stranding a run or a pod", func() {
		w := NewWorld(Queue("anywhere", "cpu=2"))
		w.Unmetered = true
		w.Submit(Run("waves", Task("a", "cpu=1").Over("n", "1", "2", "3").Blocks()))
		running := w.AwaitRunning("waves", "a", 2)
		w.Submit(Run("queued", Task("a", "cpu=1")))
		w.AddQueue("other", Queue("anywhere", "cpu=1"))
		w.Submit(Run("gated", Task("a", "cpu=1").Blocks(), Task("b", "cpu=1").After("a")).Queue("other"))
		w.AwaitRunning("gated", "a", 1)
		Sandbox.Tekqueue().Kill()
		w.Finish("gated", "a")
		Eventually(func() Lives { return w.Pods().Of("gated", "b") }).Should(HaveLen(1))

		page := blocks(sandbox.RepoPath("docs/operations.md"), "sh")
		steps := exec.CommandContext(ctx, "sh", "-euc", page[slices.IndexFunc(page, func(b string) bool { return strings.HasPrefix(b, "# Uninstall") })])
		steps.Dir, steps.Env = dist, append(os.Environ(), "KUBECONFIG="+Cluster.Kubeconfig, "KUBECACHEDIR="+GinkgoT().TempDir(), "PATH="+string(Sandbox.Tools)+":"+os.Getenv("PATH"))
		succeed(steps)

		w.AwaitSuccess("queued", "gated")
		Expect(running).To(HaveLen(2))
		End(w.AwaitRunning("waves", "a", 3)...)
		w.AwaitSuccess("waves")
		Eventually(w.Workloads).Should(BeEmpty())
	})
}
