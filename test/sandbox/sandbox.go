// Package sandbox runs a local cluster with real Kubernetes, Kueue and Tekton
// control planes and simulated nodes. Tests, the demo and benchmarks share it.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	resolutionv1beta1 "github.com/tektoncd/pipeline/pkg/apis/resolution/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

const (
	loopback     = "127.0.0.1"
	startTimeout = 3 * time.Minute
)

// Options choose among the clusters that tekqueue has to work on. The zero
// value is stock Tekton, and Kueue set up as the docs describe.
type Options struct {
	// CRDsOnly runs no controller but tekqueue, and no nodes.
	CRDsOnly bool
	// NoPolicies leaves the admission policies out, so that their webhook stand-ins serve.
	NoPolicies bool
	// Kueue holds settings to change in Kueue's shipped configuration.
	Kueue KueueOptions
	// LeaderElect is needed for a second replica. A restart then waits for the lease.
	LeaderElect bool
	// NoTekqueue leaves tekqueue out, for a benchmark of something else.
	NoTekqueue bool
	// KeepHistory serves watches from etcd, so that they can resume after RestartAPIServer.
	KeepHistory bool
	// Binary, if set, is run in place of one built from this checkout.
	Binary string
	// Config is the text of tekqueue's configuration file.
	Config string
	// Progress receives a line for each slow step.
	Progress io.Writer
}

// A Sandbox is a running cluster.
type Sandbox struct {
	Dir        string
	Kubeconfig string
	Tools      Tools
	Config     *rest.Config
	Client     client.WithWatch
	// Binary is the tekqueue program, built from this checkout.
	Binary string

	options   Options
	env       *envtest.Environment
	webhooks  envtest.WebhookInstallOptions
	reaper    *reaper
	processes []*Process
	stopNodes context.CancelFunc
	kueue     *Process
	kueuePort int
	replicas  []*Replica
}

// NewClient returns an uncached client that knows every kind in the sandbox.
func NewClient(config *rest.Config) (client.WithWatch, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, tektonv1.AddToScheme, resolutionv1beta1.AddToScheme, kueue.AddToScheme)
	utilruntime.Must(builder.AddToScheme(scheme))
	config = rest.CopyConfig(config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	return client.NewWithWatch(config, client.Options{Scheme: scheme})
}

// Start brings up a cluster with tekqueue running in it.
func Start(ctx context.Context, options Options) (*Sandbox, error) {
	if options.Progress == nil {
		options.Progress = io.Discard
	}
	tools, err := BuildTools(ctx, options.Progress)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "tekqueue-sandbox-")
	if err != nil {
		return nil, err
	}
	s := &Sandbox{Dir: dir, Tools: tools, options: options, stopNodes: func() {}}
	if s.reaper, err = startReaper(dir); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	for _, step := range []struct {
		what string
		do   func(context.Context) error
	}{
		{"Building tekqueue", s.buildTekqueue},
		{"Starting Kubernetes", s.startAPIServer},
		{"Starting Tekton and Kueue", s.startControllers},
		{"Starting tekqueue", s.startTekqueue},
	} {
		fmt.Fprintln(options.Progress, step.what)
		if err := step.do(ctx); err != nil {
			s.Stop()
			return nil, fmt.Errorf("%s: %w", step.what, err)
		}
	}
	return s, nil
}

// Stop ends every process and removes the sandbox's files.
func (s *Sandbox) Stop() {
	s.stopNodes()
	for _, p := range s.processes {
		p.Kill()
	}
	// The reaper kills etcd and the API server; envtest then only collects them.
	s.reaper.reap()
	if s.env != nil {
		_ = s.env.Stop()
	}
	_ = s.webhooks.Cleanup()
}

// Kubectl runs kubectl against the sandbox and returns what it printed.
func (s *Sandbox) Kubectl(ctx context.Context, args ...string) (string, error) {
	args = append([]string{"--kubeconfig", s.Kubeconfig, "--cache-dir", s.path("kubectl-cache")}, args...)
	return output(exec.CommandContext(ctx, s.Tools.Path("kubectl"), args...))
}

func (s *Sandbox) path(name string) string { return filepath.Join(s.Dir, name) }

func (s *Sandbox) startAPIServer(context.Context) error {
	etcd, err := s.launcher("etcd")
	if err != nil {
		return err
	}
	apiserver, err := s.launcher("kube-apiserver")
	if err != nil {
		return err
	}
	s.env = &envtest.Environment{UseExistingCluster: new(false), ControlPlaneStartTimeout: startTimeout}
	s.env.ControlPlane.Etcd = &envtest.Etcd{Path: etcd, DataDir: s.path("etcd-data")}
	s.env.ControlPlane.KubectlPath = s.Tools.Path("kubectl")
	server := s.env.ControlPlane.GetAPIServer()
	server.Path, server.CertDir = apiserver, s.Dir
	// Nothing here would lift the not-ready taint from a simulated node.
	server.Configure().Set("disable-admission-plugins", "ServiceAccount,TaintNodesByCondition").
		Set("advertise-address", loopback).Set("endpoint-reconciler-type", "none")
	if s.options.KeepHistory {
		server.Configure().Set("watch-cache", "false")
	}
	if s.Config, err = s.env.Start(); err != nil {
		return err
	}
	s.Kubeconfig = s.path("kubeconfig")
	if err := os.WriteFile(s.Kubeconfig, s.env.KubeConfig, 0o600); err != nil {
		return err
	}
	s.Client, err = NewClient(s.Config)
	return err
}

func (s *Sandbox) startControllers(ctx context.Context) error {
	if s.options.CRDsOnly {
		return s.installCRDs(ctx)
	}
	for _, start := range []func(context.Context) error{s.startTekton, s.startKueue, s.startKubernetesControllers, s.startNodes} {
		if err := start(ctx); err != nil {
			return err
		}
	}
	return errors.Join(s.awaitKueue(ctx), s.awaitTekton(ctx))
}

func (s *Sandbox) startKubernetesControllers(context.Context) error {
	common := []string{"--kubeconfig", s.Kubeconfig, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000"}
	if _, err := s.Run("kube-scheduler", s.Tools.Path("kube-scheduler"), nil, common...); err != nil {
		return err
	}
	controllers := "--controllers=garbagecollector,namespace,serviceaccount,statefulset,persistentvolume-binder,pvc-protection,pv-protection,clusterrole-aggregation"
	_, err := s.Run("kube-controller-manager", s.Tools.Path("kube-controller-manager"), nil,
		append(common, controllers, "--flex-volume-plugin-dir", s.path("flex"))...)
	return err
}

// Run starts one more program, which ends with the sandbox.
func (s *Sandbox) Run(name, program string, env []string, args ...string) (*Process, error) {
	p := &Process{name: name, dir: s.Dir, argv: append([]string{program}, args...), env: env}
	s.processes = append(s.processes, p)
	return p, p.Start()
}

// Process finds a program by the name of its log.
func (s *Sandbox) Process(name string) *Process {
	return s.processes[slices.IndexFunc(s.processes, func(p *Process) bool { return p.name == name })]
}

// RestartAPIServer kills the API server, and starts it again on the same port.
func (s *Sandbox) RestartAPIServer() error {
	text, err := os.ReadFile(pidPath(s.Dir, "kube-apiserver"))
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err == nil {
		err = syscall.Kill(pid, syscall.SIGKILL)
	}
	if err != nil {
		return err
	}
	for syscall.Kill(pid, 0) == nil {
		time.Sleep(10 * time.Millisecond)
	}
	return s.env.ControlPlane.APIServer.Start()
}

// kubeconfigFor lets a program run under the RBAC that ships with it.
func (s *Sandbox) kubeconfigFor(namespace, serviceAccount string) (string, error) {
	name := strings.Join([]string{"system:serviceaccount", namespace, serviceAccount}, ":")
	user, err := s.env.AddUser(envtest.User{Name: name, Groups: []string{"system:serviceaccounts"}}, nil)
	if err != nil {
		return "", err
	}
	text, err := user.KubeConfig()
	if err != nil {
		return "", err
	}
	file := s.path(serviceAccount + ".kubeconfig")
	return file, os.WriteFile(file, text, 0o600)
}

// await polls until check passes. It gives up early, with the log, if p exits.
func await(ctx context.Context, p *Process, check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		if !p.Running() {
			return false, errors.New("it exited")
		}
		last = check(ctx)
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w\n%s", p.name, errors.Join(err, last), p.lastWords())
	}
	return nil
}
