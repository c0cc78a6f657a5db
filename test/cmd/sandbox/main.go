// Command sandbox builds the local cluster, keeps one up, or runs the demo on one.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/tekqueue/tekqueue/test/sandbox"
)

func main() {
	ctrl.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, os.Args[len(os.Args)-1])
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, command string) error {
	if command == "build" {
		_, err := sandbox.BuildTools(ctx, os.Stdout)
		return err
	}
	use := map[string]func(context.Context, *sandbox.Sandbox) error{"up": keepUp, "demo": demo}[command]
	if use == nil {
		return errors.New("usage: sandbox build|up|demo")
	}
	s, err := sandbox.Start(ctx, sandbox.Options{Progress: os.Stdout})
	if err != nil {
		return err
	}
	defer s.Stop()
	if _, err := s.Kubectl(ctx, "apply", "-f", sandbox.RepoPath("config/samples/queues.yaml"), "-f", sandbox.RepoPath("config/samples/pipeline.yaml")); err != nil {
		return err
	}
	return use(ctx, s)
}

func keepUp(ctx context.Context, s *sandbox.Sandbox) error {
	_, err := fmt.Printf(`
The sandbox is up, with the sample queues and Pipeline. In another terminal:

  export KUBECONFIG=%s
  export PATH=%s:$PATH
  kubectl create -f config/samples/multi-arch-run.yaml
  kubectl get pipelineruns,workloads,pods -o wide

Logs are in %s. Ctrl-C stops it and removes that folder.
`, s.Kubeconfig, s.Tools, s.Dir)
	<-ctx.Done()
	return err
}
