package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
)

const tekqueueNamespace = "tekqueue-system"

// A Replica is one tekqueue controller.
type Replica struct {
	*Process
	readyz string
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
	s.Binary = s.path("tekqueue")
	_, err := goIn(ctx, RepoPath("."), "build", "-ldflags", "-w", "-o", s.Binary, "./cmd/tekqueue")
	return err
}

func (s *Sandbox) startTekqueue(ctx context.Context) error {
	manifests := []string{RepoPath("config/rbac/controller.yaml"), RepoPath("config/rbac/role.yaml"), RepoPath("config/rbac/tekton.yaml")}
	if !s.options.NoPolicies {
		manifests = append(manifests, RepoPath("config/policy/*.yaml"))
	}
	objects, err := ReadManifests(manifests...)
	if err != nil {
		return err
	}
	if err := s.install(ctx, objects, 0); err != nil {
		return err
	}
	s.webhooks.Paths = []string{RepoPath("config/webhook/manifests.yaml")}
	s.webhooks.LocalServingHost = loopback
	if err := s.webhooks.Install(s.Config); err != nil {
		return err
	}
	if err := os.WriteFile(s.ConfigPath(), []byte(s.options.Config), 0o644); err != nil {
		return err
	}
	_, err = s.startReplica(ctx, s.webhooks.LocalServingPort)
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
	kubeconfig, err := s.kubeconfigFor(tekqueueNamespace, "tekqueue-controller")
	if err != nil {
		return nil, err
	}
	healthPort, err := freePort()
	if err != nil {
		return nil, err
	}
	health := fmt.Sprint(loopback, ":", healthPort)
	process, err := s.run(fmt.Sprint("tekqueue-", len(s.replicas)), s.Binary, nil, "controller",
		"--kubeconfig", kubeconfig, "--namespace", tekqueueNamespace, "--config", s.ConfigPath(),
		"--leader-elect="+strconv.FormatBool(s.options.LeaderElect),
		"--webhook-bind-address", fmt.Sprint(loopback, ":", webhookPort), "--webhook-cert-dir", s.webhooks.LocalServingCertDir,
		"--metrics-bind-address", "0", "--health-probe-bind-address", health)
	if err != nil {
		return nil, err
	}
	replica := &Replica{process, "http://" + health + "/readyz"}
	s.replicas = append(s.replicas, replica)
	return replica, replica.Resume(ctx)
}
