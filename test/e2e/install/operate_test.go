package install

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"os/exec"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/yaml"

	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
	"github.com/tekqueue/tekqueue/test/sandbox"
)

func operating() {
	doctor := func() []byte {
		out, _ := exec.CommandContext(ctx, Cluster.Binary, "doctor", "--kubeconfig", Cluster.Kubeconfig).CombinedOutput()
		return out
	}
	kubectl := func(command string) { Must(Sandbox.Kubectl(ctx, strings.Fields(command)...)) }

	It("has doctor pass a healthy cluster", func() {
		kubectl("delete localqueues --all --all-namespaces")
		kubectl("apply -f " + sandbox.RepoPath("config/samples/queues.yaml"))
		ExpectGolden("doctor-healthy", doctor)
	})

	It("has doctor name the fix for each fault", func() {
		w := NewWorld(nil)
		w.Submit(Run("lost", Task("a")).Queue("nowhere"))
		w.Workload("lost")
		faults := tempFile(`
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: intolerant}, spec: {nodeLabels: {node-type: s390x}}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: nodeless}, spec: {nodeLabels: {node-type: quantum}}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: dangling, namespace: default}, spec: {clusterQueue: gone}}
---
` + string(Must(yaml.Marshal(Queue("intolerant", "cpu=1", "nodeless", "cpu=1", "unknown", "cpu=1").ClusterQueue))))
		kubectl("apply -f " + faults)
		DeferCleanup(kubectl, "delete -f "+faults)
		Expect(Sandbox.RestartKueue(ctx, sandbox.KueueOptions{IgnorantOfTekton: true})).To(Succeed())
		DeferCleanup(Sandbox.RestartKueue, sandbox.KueueOptions{})
		for _, file := range []string{"config/rbac/kueue.yaml", "config/policy/gate-pods.yaml"} {
			kubectl("delete -f " + sandbox.RepoPath(file))
			DeferCleanup(kubectl, "apply -f "+sandbox.RepoPath(file))
		}
		kubectl("patch validatingwebhookconfiguration validation.webhook.pipeline.tekton.dev --patch-file " + sandbox.RepoPath("config/tekton/allow-pod-template.yaml"))
		Sandbox.Tekqueue().Kill()
		DeferCleanup(Sandbox.Tekqueue().Resume)
		ExpectGolden("doctor-faults", doctor)
	})

	It("is told that the controller will not start on an old Tekton", func() {
		ConfigureTekton("pipelines-info", "version", "v1.9.2")
		out, err := exec.CommandContext(ctx, Cluster.Binary, "controller", "--kubeconfig", Cluster.Kubeconfig).CombinedOutput()
		Expect(err).To(HaveOccurred())
		Expect(string(out)).To(ContainSubstring("Upgrade Tekton Pipelines to v1.11"))
		ExpectGolden("doctor-old-tekton", doctor)
	})

	It("sees the certificate renewed with no failed request", func() {
		w := NewWorld(nil)
		secret := &corev1.Secret{}
		Expect(Client.Get(ctx, client.ObjectKey{Namespace: sandbox.TekqueueNamespace, Name: "tekqueue-webhook-cert"}, secret)).To(Succeed())
		authority := x509.NewCertPool()
		authority.AppendCertsFromPEM(secret.Data["ca.crt"])
		// Each call is a new handshake against the authority that the API server trusts.
		served := func() []byte {
			dialer := tls.Dialer{Config: &tls.Config{RootCAs: authority, ServerName: sandbox.WebhookHost}}
			conn := Must(dialer.DialContext(ctx, "tcp", Sandbox.Tekqueue().WebhookAddress))
			defer conn.Close()
			probe := Run("probe", Task("a"))
			probe.Namespace = w.Namespace
			Expect(Client.Create(ctx, probe.PipelineRun, client.DryRunAll)).To(Succeed())
			return conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Raw
		}
		before := served()
		// The rotator treats a missing certificate as it does one that is about to expire.
		Patch(secret, `{"data":{"tls.crt":null}}`)
		Eventually(served).ShouldNot(Equal(before))
		Consistently(served).ShouldNot(BeEmpty())
	})

	It("scrapes metrics with a token, and finds every one that the alerts and dashboard use", func() {
		token := Must(Sandbox.ScraperToken(ctx))
		_, err := Sandbox.Metrics(ctx, Sandbox.Tekqueue(), "")
		Expect(apierrors.IsUnauthorized(err)).To(BeTrue())
		scrape := func() string { return Must(Sandbox.Metrics(ctx, Sandbox.Tekqueue(), token)) }

		w := NewWorld(Queue("s390x", "cpu=5"))
		w.Submit(Run("busy", Task("a", "cpu=2").Over("n", "1", "2").Blocks(), Task("b", "cpu=3").Blocks()))
		running := w.AwaitRunning("busy", "a", 2)
		w.Submit(Run("next", Task("a", "cpu=1")))
		for _, line := range []string{
			`tekqueue_runs{state="running"} 1`, `tekqueue_runs{state="queued"} 1`, `tekqueue_held_taskruns{reason="room"} 1`,
			`tekqueue_reserved{flavor="s390x",resource="cpu"} 5`, `tekqueue_used{flavor="s390x",resource="cpu"} 4`,
		} {
			Eventually(scrape).Should(ContainSubstring(line + "\n"))
		}
		w.SetStopPolicy(kueue.HoldAndDrain)
		Eventually(scrape).Should(ContainSubstring(`tekqueue_pauses_total{reason="ClusterQueueStopped"} 1`))
		End(running...)
		Eventually(scrape).Should(ContainSubstring(`tekqueue_reserved{flavor="s390x",resource="cpu"} 0` + "\n"))

		for _, file := range []string{"config/monitoring/prometheus.yaml", "config/monitoring/dashboard.json", "docs/operations.md", "docs/migration.md"} {
			for _, name := range regexp.MustCompile(`tekqueue_\w+`).FindAllString(string(Must(os.ReadFile(sandbox.RepoPath(file)))), -1) {
				Expect(scrape()).To(ContainSubstring(name), file)
			}
		}
	})
}
