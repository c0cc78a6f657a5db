package integration

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/features"
	featurestesting "k8s.io/client-go/features/testing"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/internal/slim"
	"github.com/tekqueue/tekqueue/internal/view"
	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
)

var _ = DescribeTable("The cache drops a run's TaskRuns and pods once its quota is back", func(ctx context.Context, streamed bool) {
	featurestesting.SetFeatureDuringTest(GinkgoTB(), features.WatchListClient, streamed)
	w := NewWorld(Queue("amd64", "cpu=8"))
	// startCache returns a way to list the TaskRuns and pods that a new cache holds.
	startCache := func() func() []string {
		c := Must(view.NewCache(ctx, "tekton-pipelines")(Must(clientcmd.BuildConfigFromFlags("", Cluster.Kubeconfig)), cache.Options{Scheme: Must(view.NewScheme())}))
		go func() {
			defer GinkgoRecover()
			Expect(c.Start(ctx)).To(Succeed())
		}()
		Expect(c.WaitForCacheSync(ctx)).To(BeTrue())
		return func() (names []string) {
			for _, list := range []client.ObjectList{&slim.TaskRunList{}, &corev1.PodList{}} {
				Expect(c.List(ctx, list, client.InNamespace(w.Namespace))).To(Succeed())
				Expect(meta.EachListItem(list, func(item runtime.Object) error {
					names = append(names, item.(client.Object).GetName())
					return nil
				})).To(Succeed())
			}
			return names
		}
	}
	setStatus := func(object client.Object, status string) {
		Expect(Client.Status().Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"status":{`+status+`}}`)))).To(Succeed())
	}
	const succeeded = `"conditions":[{"type":"Succeeded","status":"True"}]`
	start := func(name string) (*tektonv1.TaskRun, *corev1.Pod) {
		w.Submit(Run(name, Task("a", "cpu=1")))
		admit(w, name, []string{"amd64"})
		w.AwaitCondition(name, kueue.WorkloadPodsReady, metav1.ConditionTrue)
		taskRun := TaskRunOf(w.Run(name), 0)
		w.Create(taskRun)
		pod := PodOf(taskRun)
		w.Create(pod)
		Eventually(func() Lives { return w.Pods().Started().Where(func(l Life) bool { return l.UID == pod.UID }) }).Should(HaveLen(1))
		return taskRun, pod
	}

	held := startCache()
	start("going")
	taskRun, pod := start("ends")
	setStatus(taskRun, succeeded+`,"podName":"ends-a-pod"`)
	setStatus(w.Run("ends").DeepCopy(), succeeded)
	all := ConsistOf("going-a", "going-a-pod", "ends-a", "ends-a-pod")
	Eventually(held).Should(all)
	Consistently(held).Should(all, "a sidecar still runs, and its deadline is counted from the TaskRun's end")
	Expect(startCache()()).To(all)

	setStatus(pod, `"phase":"Succeeded"`)
	Eventually(held).Should(ConsistOf("going-a", "going-a-pod"))
	Expect(startCache()()).To(ConsistOf("going-a", "going-a-pod"))
	Patch(taskRun, `{"metadata":{"annotations":{"signed":"later"}}}`)
	Consistently(held).Should(ConsistOf("going-a", "going-a-pod"))
},
	Entry("with streamed lists", true),
	Entry("with paged lists, as on older clusters", false))
