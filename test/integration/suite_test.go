// Package integration runs tekqueue against an API server with only the CRDs.
// There is no Kueue there, so the specs admit and evict by hand.
package integration

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	. "github.com/tekqueue/tekqueue/test/harness"
	"github.com/tekqueue/tekqueue/test/sandbox"
)

func TestIntegration(t *testing.T) { RunSuite(t, "Only the CRDs", sandbox.Options{CRDsOnly: true}) }

// admit gives each PodSet the flavor at its place in the list, and sets further conditions.
func admit(w *World, run string, flavors []string, conditions ...string) {
	GinkgoHelper()
	ctx, wl := context.Background(), w.Workload(run).DeepCopy()
	Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		Expect(Client.Get(ctx, client.ObjectKeyFromObject(wl), wl)).To(Succeed())
		wl.Status.Admission = &kueue.Admission{ClusterQueue: "by-hand"}
		for i, podSet := range wl.Spec.PodSets {
			assignment := kueue.PodSetAssignment{Name: podSet.Name, Count: &podSet.Count, Flavors: map[corev1.ResourceName]kueue.ResourceFlavorReference{}}
			for name := range Total(podSet, 1) {
				assignment.Flavors[name] = kueue.ResourceFlavorReference(flavors[i])
			}
			wl.Status.Admission.PodSetAssignments = append(wl.Status.Admission.PodSetAssignments, assignment)
		}
		for _, condition := range append(conditions, kueue.WorkloadQuotaReserved, kueue.WorkloadAdmitted) {
			meta.SetStatusCondition(&wl.Status.Conditions, metav1.Condition{Type: condition, Status: metav1.ConditionTrue, Reason: kueue.WorkloadEvictedByPreemption})
		}
		return Client.Status().Update(ctx, wl)
	})).To(Succeed())
}
