package stock

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
)

var _ = It("writes once to an ordinary run and to each of its pods, and never to a TaskRun", func(ctx context.Context) {
	w := NewWorld(Queue("amd64", "cpu=4", "arm64", "cpu=4"))
	w.Submit(Run("plain", Task("clone", "cpu=1"), Task("build", "cpu=2").Over("arch", "amd64", "arm64").After("clone")).Finally(Task("report", "cpu=1")))
	w.AwaitSuccess("plain")

	// A write that changes anything changes its writer's entry among the managed fields.
	entries := map[string][]string{}
	for _, change := range w.Changes() {
		if _, isWorkload := change.Object.(*kueue.Workload); isWorkload {
			continue
		}
		for _, entry := range change.Object.GetManagedFields() {
			if name := change.Object.GetName(); entry.Manager == v1alpha1.FieldManager {
				entries[name] = slices.Compact(append(entries[name], entry.String()))
			}
		}
	}
	Expect(entries).To(And(HaveLen(1+4), HaveEach(HaveLen(1))))

	var taskRuns tektonv1.TaskRunList
	Expect(Client.List(ctx, &taskRuns, client.InNamespace(w.Namespace))).To(Succeed())
	Expect(taskRuns.Items).To(And(HaveLen(4), HaveEach(WithTransform(
		func(t tektonv1.TaskRun) []metav1.ManagedFieldsEntry { return t.ManagedFields },
		Not(ContainElement(HaveField("Manager", v1alpha1.FieldManager)))))))
})
