package install

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
	"github.com/tekqueue/tekqueue/test/sandbox"
)

func installing() {
	const policyAPI = "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy"
	helm := func(args ...string) []string {
		return append([]string{"tool", "-modfile=test/tools/dist/go.mod", "helm", "template", "tekqueue", filepath.Join(dist, "tekqueue-1.2.3.tgz"), "--kube-version=1.36.0"}, args...)
	}
	objects := func(file string) (all []string) {
		for _, object := range Must(sandbox.ReadManifests(file)) {
			if object.GetKind() != "Namespace" {
				all = append(all, string(Must(json.Marshal(object))))
			}
		}
		return all
	}

	DescribeTable("finds that the chart and the manifest agree, and apply", func(manifest string, args ...string) {
		rendered := tempFile(inRepo("go", helm(append(args, "-n", sandbox.TekqueueNamespace)...)...))
		Expect(objects(rendered)).To(ConsistOf(objects(filepath.Join(dist, manifest))))
		for _, file := range []string{rendered, filepath.Join(dist, manifest)} {
			// The sandbox has a Service of its own by that name. A warning would be a breach of the restricted profile.
			Must(Sandbox.Kubectl(ctx, "apply", "--server-side", "--force-conflicts", "--dry-run=server", "--warnings-as-errors", "-f",
				tempFile(strings.ReplaceAll(string(Must(os.ReadFile(file))), "\n  name: tekqueue-webhook\n", "\n  name: another\n"))))
		}
	}, Entry("with policies", "tekqueue.yaml", "--api-versions", policyAPI), Entry("where they are not served", "tekqueue-no-policies.yaml", "--set", "policies=false"))

	It("can move the chart and turn on its options, but not misspell one", func() {
		rendered := inRepo("go", helm("-n", "ci", "--set", "certManager=true,monitoring=true,tektonNamespace=openshift-pipelines,config.queueName=q")...)
		Expect(rendered).NotTo(Or(ContainSubstring(sandbox.TekqueueNamespace), ContainSubstring("tekton-pipelines")))
		Expect(rendered).To(And(ContainSubstring("inject-ca-from: ci/tekqueue-webhook"), ContainSubstring("--webhook-cert-dir"), ContainSubstring("queueName: q")))
		Expect(Must(sandbox.ReadManifests(tempFile(rendered)))).To(ContainElements(HaveField("GetKind()", "Certificate"), HaveField("GetKind()", "ServiceMonitor")))

		misspelt := exec.CommandContext(ctx, "go", helm("--set", "config.queuename=q")...)
		misspelt.Dir = sandbox.RepoPath(".")
		out, err := misspelt.CombinedOutput()
		Expect(err).To(HaveOccurred())
		Expect(string(out)).To(ContainSubstring("queuename"))
	})

	plansOutsideTheCheckout := func(binary string) {
		cmd := exec.CommandContext(ctx, binary, "plan", "-f", "-")
		cmd.Dir, cmd.Stdin = GinkgoT().TempDir(), bytes.NewReader(Must(yaml.Marshal(Run("r", Task("a", "cpu=3")).PipelineRun)))
		Expect(succeed(cmd)).To(ContainSubstring("cpu=3"))
	}

	It("gets a binary from make dist that is also a kubectl plugin", func() {
		plansOutsideTheCheckout(Sandbox.Binary)
		plugin := exec.CommandContext(ctx, Sandbox.Tools.Path("kubectl"), "tekqueue", "version")
		plugin.Env = []string{"PATH=" + filepath.Dir(Sandbox.Binary)}
		Expect(succeed(plugin)).To(HavePrefix("tekqueue 1.2.3"))
	})

	It("gets one from go install that plans and controls", func() {
		const module = "github.com/tekqueue/tekqueue"
		bin := GinkgoT().TempDir()
		install := exec.CommandContext(ctx, "go", "install", module+"/cmd/tekqueue@"+strings.TrimSpace(inRepo("git", "rev-parse", "HEAD")))
		install.Dir, install.Env = bin, append(os.Environ(), "GOBIN="+bin, "GOPRIVATE="+module, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
			"GIT_CONFIG_KEY_0=url.file://"+sandbox.RepoPath(".")+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
		succeed(install)
		plansOutsideTheCheckout(filepath.Join(bin, "tekqueue"))

		Sandbox.Tekqueue().Kill()
		Expect(os.Rename(filepath.Join(bin, "tekqueue"), Sandbox.Binary)).To(Succeed())
		Expect(Sandbox.Tekqueue().Resume(ctx)).To(Succeed())
		w := NewWorld(Queue("arm64", "cpu=1"))
		w.Submit(Run("r", Task("a", "cpu=1")))
		w.AwaitSuccess("r")
	})
}
