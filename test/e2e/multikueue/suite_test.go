// Package multikueue runs a hub, which is the harness's sandbox, and one worker.
package multikueue

import (
	"context"
	"os"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
	"github.com/tekqueue/tekqueue/test/sandbox"
)

var (
	ctx    = context.Background()
	worker *sandbox.Sandbox
	secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "kueue-system", Name: "worker"}}
)

func TestMultiKueue(t *testing.T) {
	options := sandbox.Options{Config: "multiKueueOverride: true", Kueue: sandbox.KueueOptions{WorkerLostTimeout: 3 * time.Second}}
	RunSuite(t, "MultiKueue", options, func() {
		worker = Must(sandbox.Start(ctx, sandbox.Options{Binary: Sandbox.Binary}))
		DeferCleanup(worker.Stop)
		for _, flavor := range Flavors() {
			Expect(worker.Client.Create(ctx, &flavor)).To(Succeed())
		}
		secret.Data = map[string][]byte{kueue.MultiKueueConfigSecretKey: Must(os.ReadFile(worker.Kubeconfig))}
		named := metav1.ObjectMeta{Name: "worker"}
		for _, object := range []client.Object{
			secret,
			&kueue.MultiKueueCluster{ObjectMeta: named, Spec: kueue.MultiKueueClusterSpec{ClusterSource: kueue.ClusterSource{
				KubeConfig: &kueue.KubeConfig{LocationType: kueue.SecretLocationType, Location: secret.Name},
			}}},
			&kueue.MultiKueueConfig{ObjectMeta: named, Spec: kueue.MultiKueueConfigSpec{Clusters: []string{"worker"}}},
			&kueue.AdmissionCheck{ObjectMeta: named, Spec: kueue.AdmissionCheckSpec{
				ControllerName: kueue.MultiKueueControllerName,
				Parameters:     &kueue.AdmissionCheckParametersReference{APIGroup: kueue.SchemeGroupVersion.Group, Kind: "MultiKueueConfig", Name: "worker"},
			}},
		} {
			Expect(Client.Create(ctx, object)).To(Succeed())
		}
	})
}
