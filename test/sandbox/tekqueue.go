package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// TekqueueNamespace is the one in the shipped manifests.
const TekqueueNamespace = "tekqueue-system"

// A Replica is one tekqueue controller.
type Replica struct {
	*Process
	readyz                         string
	WebhookAddress, MetricsAddress string
}

// Resume starts a killed replica and waits until it is ready.
func (r *Replica) Resume(ctx context.Context) error {
	if err := r.Start(); err != nil {
		return err
	}
	return await(ctx, r.Process, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.readyz, nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		return nil
	})
}

// Tekqueue returns the replica that serves the webhooks.
func (s *Sandbox) Tekqueue() *Replica { return s.replicas[0] }

// ConfigPath is tekqueue's configuration file.
func (s *Sandbox) ConfigPath() string { return s.path("tekqueue-config.yaml") }

func (s *Sandbox) buildTekqueue(ctx context.Context) error {
	if s.Binary = s.options.Binary; s.Binary != "" || s.options.NoTekqueue {
		return nil
	}
	s.Binary = s.path("tekqueue")
	_, err := goIn(ctx, RepoPath("."), "build", "-ldflags", "-w", "-o", s.Binary, "./cmd/tekqueue")
	return err
}

// startTekqueue installs the shipped manifests, and runs the controller in place of their Deployment.
func (s *Sandbox) startTekqueue(ctx context.Context) error {
	if s.options.NoTekqueue {
		return nil
	}
	overlay := "config/default"
	if s.options.NoPolicies {
		overlay = "config/base"
	}
	if _, err := s.Kubectl(ctx, "kustomize", RepoPath(overlay), "-o", s.path("tekqueue.yaml")); err != nil {
		return err
	}
	objects, err := ReadManifests(s.path("tekqueue.yaml"))
	if err != nil {
		return err
	}
	port, err := freePort()
	if err != nil {
		return err
	}
	if s.options.CRDsOnly {
		// This setting also covers --webhook-cert-dir, with envtest's certificates.
		objects = slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "MutatingWebhookConfiguration" })
		s.webhooks = envtest.WebhookInstallOptions{Paths: []string{RepoPath("config/webhook/manifests.yaml")}, LocalServingHost: loopback, LocalServingPort: port}
		err = s.webhooks.Install(s.Config)
	}
	err = errors.Join(err, s.install(ctx, objects, port), os.WriteFile(s.ConfigPath(), []byte(s.options.Config), 0o644),
		s.exposeLocally(ctx, client.ObjectKey{Namespace: TekqueueNamespace, Name: "tekqueue-webhook"}))
	if err != nil {
		return err
	}
	_, err = s.startReplica(ctx, port)
	return err
}

// AddReplica starts another controller. The API server does not call its webhooks.
func (s *Sandbox) AddReplica(ctx context.Context) (*Replica, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	return s.startReplica(ctx, port)
}

func (s *Sandbox) startReplica(ctx context.Context, webhookPort int) (*Replica, error) {
	kubeconfig, err := s.kubeconfigFor(TekqueueNamespace, "tekqueue-controller")
	if err != nil {
		return nil, err
	}
	healthPort, healthErr := freePort()
	metricsPort, metricsErr := freePort()
	if err := errors.Join(healthErr, metricsErr); err != nil {
		return nil, err
	}
	health, metrics, webhook := fmt.Sprint(loopback, ":", healthPort), fmt.Sprint(loopback, ":", metricsPort), fmt.Sprint(loopback, ":", webhookPort)
	process, err := s.Run(fmt.Sprint("tekqueue-", len(s.replicas)), s.Binary, []string{"TMPDIR=" + s.Dir}, "controller",
		"--kubeconfig", kubeconfig, "--namespace", TekqueueNamespace, "--config", s.ConfigPath(),
		"--leader-elect="+strconv.FormatBool(s.options.LeaderElect),
		"--webhook-bind-address", webhook, "--webhook-cert-dir", s.webhooks.LocalServingCertDir,
		"--metrics-bind-address", metrics, "--health-probe-bind-address", health)
	if err != nil {
		return nil, err
	}
	replica := &Replica{process, "http://" + health + "/readyz", webhook, metrics}
	s.replicas = append(s.replicas, replica)
	return replica, replica.Resume(ctx)
}

// Metrics scrapes a replica with a service account's token.
func (s *Sandbox) Metrics(ctx context.Context, r *Replica, token string) (string, error) {
	var secret corev1.Secret
	if err := s.Client.Get(ctx, client.ObjectKey{Namespace: TekqueueNamespace, Name: "tekqueue-webhook-cert"}, &secret); err != nil {
		return "", err
	}
	scraper, err := rest.UnversionedRESTClientFor(&rest.Config{
		Host: "https://" + r.MetricsAddress, BearerToken: token, ContentConfig: rest.ContentConfig{NegotiatedSerializer: clientgoscheme.Codecs},
		TLSClientConfig: rest.TLSClientConfig{CAData: secret.Data["ca.crt"], ServerName: WebhookHost},
	})
	if err != nil {
		return "", err
	}
	text, err := scraper.Get().AbsPath("/metrics").DoRaw(ctx)
	return string(text), err
}

// WebhookHost is the name in tekqueue's certificate.
const WebhookHost = "tekqueue-webhook." + TekqueueNamespace + ".svc"

// ScraperToken makes a service account that may read the metrics, and returns its token. Call it once.
func (s *Sandbox) ScraperToken(ctx context.Context) (token string, err error) {
	for _, command := range []string{"serviceaccount scraper", "clusterrolebinding scraper --clusterrole=tekqueue-metrics-reader --serviceaccount=default:scraper", "token scraper"} {
		if token, err = s.Kubectl(ctx, strings.Fields("create "+command)...); err != nil {
			break
		}
	}
	return token, err
}
