package sandbox

import (
	"context"
	"errors"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	configapi "sigs.k8s.io/kueue/apis/config/v1beta2"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/yaml"
)

const kueueNamespace = "kueue-system"

// KueueOptions are the changes that tests make to Kueue's configuration.
type KueueOptions struct {
	// IgnorantOfTekton leaves out the externalFrameworks that the docs ask for.
	IgnorantOfTekton bool
	// PodsReadyTimeout replaces the shipped 30 minutes.
	PodsReadyTimeout time.Duration
	// WorkerLostTimeout, if set, makes the cluster a MultiKueue hub.
	WorkerLostTimeout time.Duration
}

func (s *Sandbox) startKueue(ctx context.Context) error {
	objects, err := ReadManifests(s.Tools.Path("kueue.yaml"), RepoPath("config/rbac/kueue.yaml"), RepoPath("config/multikueue/hub.yaml"))
	if err != nil {
		return err
	}
	if s.kueuePort, err = freePort(); err != nil {
		return err
	}
	if err := s.install(ctx, objects, s.kueuePort); err != nil {
		return err
	}
	if err := s.exposeLocally(ctx, client.ObjectKey{Namespace: kueueNamespace, Name: "kueue-webhook-service"}); err != nil {
		return err
	}
	if err := s.configureKueue(ctx, s.options.Kueue); err != nil {
		return err
	}
	kubeconfig, err := s.kubeconfigFor(kueueNamespace, "kueue-controller-manager")
	if err != nil {
		return err
	}
	s.kueue, err = s.Run("kueue", s.Tools.Path("kueue"), nil, "--kubeconfig", kubeconfig, "--config", s.path("kueue-config.yaml"))
	return err
}

// RestartKueue kills Kueue and starts it with other options.
func (s *Sandbox) RestartKueue(ctx context.Context, options KueueOptions) error {
	s.kueue.Kill()
	if err := errors.Join(s.configureKueue(ctx, options), s.kueue.Start()); err != nil {
		return err
	}
	return s.awaitKueue(ctx)
}

func (s *Sandbox) configureKueue(ctx context.Context, options KueueOptions) error {
	var shipped corev1.ConfigMap
	if err := s.Client.Get(ctx, client.ObjectKey{Namespace: kueueNamespace, Name: "kueue-manager-config"}, &shipped); err != nil {
		return err
	}
	var config configapi.Configuration
	if err := yaml.UnmarshalStrict([]byte(shipped.Data["controller_manager_config.yaml"]), &config); err != nil {
		return err
	}
	config.Namespace = new(kueueNamespace)
	config.Health.HealthProbeBindAddress, config.Metrics.BindAddress = "0", "0"
	config.Webhook = configapi.ControllerWebhook{Host: loopback, Port: &s.kueuePort, CertDir: s.path("kueue-certs")}
	config.LeaderElection.LeaderElect = new(false)
	config.FeatureGates = map[string]bool{"VisibilityOnDemand": false}
	if config.Integrations.ExternalFrameworks = nil; !options.IgnorantOfTekton {
		config.Integrations.ExternalFrameworks = []string{"PipelineRun.v1.tekton.dev", "TaskRun.v1.tekton.dev"}
	}
	if config.WaitForPodsReady = nil; options.PodsReadyTimeout > 0 {
		config.WaitForPodsReady = &configapi.WaitForPodsReady{Timeout: metav1.Duration{Duration: options.PodsReadyTimeout}}
	}
	config.MultiKueue = nil
	if options.WorkerLostTimeout > 0 {
		// A hub will not connect to a worker that lacks the CRD of one of its frameworks.
		config.Integrations.Frameworks = []string{"batch/job", "pod"}
		config.MultiKueue = &configapi.MultiKueue{
			WorkerLostTimeout:  &metav1.Duration{Duration: options.WorkerLostTimeout},
			ExternalFrameworks: []configapi.MultiKueueExternalFramework{{Name: "PipelineRun.v1.tekton.dev"}},
		}
	}
	text, err := yaml.Marshal(config)
	if err != nil {
		return err
	}
	// Kueue reads the file; doctor reads the ConfigMap.
	shipped.Data["controller_manager_config.yaml"] = string(text)
	return errors.Join(s.Client.Update(ctx, &shipped), os.MkdirAll(config.Webhook.CertDir, 0o755), os.WriteFile(s.path("kueue-config.yaml"), text, 0o644))
}

func (s *Sandbox) awaitKueue(ctx context.Context) error {
	// Kueue waits for a kubelet to mount the Secret that it has filled.
	err := await(ctx, s.kueue, func(ctx context.Context) error {
		var secret corev1.Secret
		if err := s.Client.Get(ctx, client.ObjectKey{Namespace: kueueNamespace, Name: "kueue-webhook-server-cert"}, &secret); err != nil {
			return err
		}
		if len(secret.Data[corev1.TLSCertKey]) == 0 {
			return errors.New("its Secret is empty")
		}
		return errors.Join(
			os.WriteFile(s.path("kueue-certs/tls.key"), secret.Data[corev1.TLSPrivateKeyKey], 0o600),
			os.WriteFile(s.path("kueue-certs/tls.crt"), secret.Data[corev1.TLSCertKey], 0o600))
	})
	if err != nil {
		return err
	}
	return await(ctx, s.kueue, func(ctx context.Context) error {
		return s.Client.Create(ctx, &kueue.ResourceFlavor{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}, client.DryRunAll)
	})
}
