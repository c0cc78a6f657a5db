// Package integration runs tekqueue against an API server with only the CRDs.
// There is no Kueue there, so the specs admit and evict by hand.
package integration

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
	"github.com/tekqueue/tekqueue/test/sandbox"
)

func TestIntegration(t *testing.T) { RunSuite(t, "Only the CRDs", sandbox.Options{CRDsOnly: true}) }

func admit(w *World, run string, flavors []string, conditions ...string) {
	GinkgoHelper()
	ctx, wl := context.Background(), w.Workload(run).DeepCopy()
	Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		Expect(Client.Get(ctx, client.ObjectKeyFromObject(wl), wl)).To(Succeed())
		builder.Admit(wl, flavors, conditions...)
		return Client.Status().Update(ctx, wl)
	})).To(Succeed())
}
