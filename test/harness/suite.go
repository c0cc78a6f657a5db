// Package harness gives each Ginkgo spec a namespace and queues of its own in a
// shared sandbox, and checks every spec for overruns and leaks.
package harness

import (
	"context"
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/test/builder"
	"github.com/tekqueue/tekqueue/test/sandbox"
)

// The WorkloadPriorityClasses in every suite.
const (
	Low  = "low"
	High = "high"
)

var (
	// Sandbox is set only in the first process, which is where Serial specs run.
	Sandbox *sandbox.Sandbox
	// Client is an admin's.
	Client client.WithWatch
	// Cluster is what every process knows of the sandbox.
	Cluster struct {
		Kubeconfig, Binary, Log string
		CRDsOnly                bool
	}
	ctx = context.Background()
)

// RunSuite runs a suite on a new sandbox, once prepare has adjusted it.
func RunSuite(t *testing.T, name string, options sandbox.Options, prepare ...func()) {
	t.Helper()
	RegisterFailHandler(Fail)
	ctrl.SetLogger(logr.Discard())
	SetDefaultEventuallyTimeout(90 * time.Second)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	SetDefaultConsistentlyDuration(1500 * time.Millisecond)
	SetDefaultConsistentlyPollingInterval(100 * time.Millisecond)

	SynchronizedBeforeSuite(func(interruptible context.Context) []byte {
		options.Progress = os.Stderr
		var err error
		Sandbox, err = sandbox.Start(interruptible, options)
		Expect(err).NotTo(HaveOccurred())
		Client = Sandbox.Client
		for _, flavor := range builder.Flavors() {
			Expect(Client.Create(ctx, &flavor)).To(Succeed())
		}
		for name, value := range map[string]int32{Low: 1, High: 100} {
			Expect(Client.Create(ctx, &kueue.WorkloadPriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value})).To(Succeed())
		}
		for _, step := range prepare {
			step()
		}
		Cluster.Kubeconfig, Cluster.Binary, Cluster.Log, Cluster.CRDsOnly = Sandbox.Kubeconfig, Sandbox.Binary, Sandbox.Tekqueue().LogPath(), options.CRDsOnly
		return Must(json.Marshal(Cluster))
	}, func(shared []byte) {
		Expect(json.Unmarshal(shared, &Cluster)).To(Succeed())
		Client = Must(sandbox.NewClient(Must(clientcmd.BuildConfigFromFlags("", Cluster.Kubeconfig))))
	})
	SynchronizedAfterSuite(func() {}, func() {
		if Sandbox != nil {
			Sandbox.Stop()
		}
	})
	RunSpecs(t, name)
}

// Must fails the spec on an error.
func Must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}
