package harness

import (
	"bytes"
	"fmt"
	"os/exec"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/test/sandbox"
	"github.com/tekqueue/tekqueue/test/sandbox/script"
)

// Patch applies a merge patch.
func Patch(object client.Object, format string, args ...any) {
	GinkgoHelper()
	Expect(Client.Patch(ctx, object.DeepCopyObject().(client.Object), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...)))).To(Succeed())
}

// Delete deletes an object.
func Delete(object client.Object) {
	GinkgoHelper()
	Expect(Client.Delete(ctx, object)).To(Succeed())
}

// End lets running pods finish now.
func End(pods ...Life) {
	GinkgoHelper()
	for _, pod := range pods {
		Patch(pod.Pod, `{"metadata":{"annotations":{%q:"0s"}}}`, script.DurationAnnotation)
	}
}

// Finish waits for a task's one pod to run, and ends it.
func (w *World) Finish(run, task string) {
	GinkgoHelper()
	pod := w.AwaitRunning(run, task, 1)[0]
	End(pod)
	Eventually(func() bool {
		return w.Pods().Where(func(l Life) bool { return l.UID == pod.UID })[0].Ended > 0 || len(pod.Spec.Containers) > 1
	}).Should(BeTrue())
}

// SetStatus sets a run's spec.status.
func (w *World) SetStatus(run string, status tektonv1.PipelineRunSpecStatus) {
	GinkgoHelper()
	Patch(w.Run(run), `{"spec":{"status":%q}}`, status)
}

// SetActive deactivates or reactivates a run's Workload.
func (w *World) SetActive(run string, active bool) {
	GinkgoHelper()
	Patch(w.Workload(run), `{"spec":{"active":%t}}`, active)
}

// SetStopPolicy drains or reopens the first queue.
func (w *World) SetStopPolicy(policy kueue.StopPolicy) {
	GinkgoHelper()
	Patch(w.queues[0], `{"spec":{"stopPolicy":%q}}`, policy)
}

// ClusterQueue is the first queue.
func (w *World) ClusterQueue() *kueue.ClusterQueue { return w.queues[0] }

// Tekqueue runs the command line against the sandbox, and returns what it printed.
func (w *World) Tekqueue(stdin []byte, args ...string) []byte {
	GinkgoHelper()
	cmd := exec.CommandContext(ctx, Cluster.Binary, append(args, "--kubeconfig", Cluster.Kubeconfig, "-n", w.Namespace)...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), GinkgoWriter
	return Must(cmd.Output())
}

// ConfigureTekton sets one key of a Tekton ConfigMap for the rest of a Serial spec.
func ConfigureTekton(name, key, value string) {
	GinkgoHelper()
	var configMap corev1.ConfigMap
	Expect(Client.Get(ctx, client.ObjectKey{Namespace: sandbox.TektonNamespace, Name: name}, &configMap)).To(Succeed())
	SetTektonConfig(name, key, value)
	DeferCleanup(func() {
		if old, had := configMap.Data[key]; had {
			SetTektonConfig(name, key, old)
		} else {
			Patch(&configMap, `{"data":{%q:null}}`, key)
		}
	})
}

// SetTektonConfig sets one key of a Tekton ConfigMap for good.
func SetTektonConfig(name, key, value string) {
	GinkgoHelper()
	Patch(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.TektonNamespace, Name: name}}, `{"data":{%q:%q}}`, key, value)
}
