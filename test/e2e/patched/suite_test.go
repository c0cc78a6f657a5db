// Package patched runs on Tekton with the optional matchConditions patch, and
// with the webhook stand-ins in place of the admission policies.
package patched

import (
	"context"
	"testing"

	. "github.com/tekqueue/tekqueue/test/harness"
	"github.com/tekqueue/tekqueue/test/sandbox"
	"github.com/tekqueue/tekqueue/test/specs"
)

func TestPatched(t *testing.T) {
	RunSuite(t, "Patched Tekton", sandbox.Options{NoPolicies: true, LeaderElect: true}, func() {
		Must(Sandbox.Kubectl(context.Background(), "patch", "validatingwebhookconfiguration", "validation.webhook.pipeline.tekton.dev",
			"--patch-file", sandbox.RepoPath("config/tekton/allow-pod-template.yaml")))
	})
}

var _ = specs.Placement(true)
