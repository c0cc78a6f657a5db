package sandbox

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// PoolLabel names a node's pool. Nodes are called <pool>-0 and <pool>-1.
const PoolLabel = "node-type"

const gpu = "nvidia.com/gpu"

var pools = []struct {
	name, arch           string
	taintKey, taintValue string
}{
	{name: "general", arch: "amd64"},
	{"amd64", "amd64", "dedicated", "amd64"},
	{"arm64", "arm64", "dedicated", "arm64"},
	{"s390x", "s390x", "dedicated", "s390x"},
	{"gpu", "amd64", gpu, "true"},
}

func nodes() []*corev1.Node {
	var all []*corev1.Node
	for _, pool := range pools {
		for i := range 2 {
			name := fmt.Sprint(pool.name, "-", i)
			// Nodes are roomy so that quota, not the scheduler, is what runs wait for.
			capacity := corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("1024"), corev1.ResourceMemory: resource.MustParse("4Ti"),
				corev1.ResourceEphemeralStorage: resource.MustParse("4Ti"), corev1.ResourcePods: resource.MustParse("2000"),
			}
			if pool.taintKey == gpu {
				capacity[gpu] = resource.MustParse("64")
			}
			node := &corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
					PoolLabel: pool.name, corev1.LabelHostname: name, corev1.LabelArchStable: pool.arch, corev1.LabelOSStable: "linux",
				}},
				Status: corev1.NodeStatus{Capacity: capacity, Allocatable: capacity,
					Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
			}
			if pool.taintKey != "" {
				node.Spec.Taints = []corev1.Taint{{Key: pool.taintKey, Value: pool.taintValue, Effect: corev1.TaintEffectNoSchedule}}
			}
			all = append(all, node)
		}
	}
	return all
}

func (s *Sandbox) startNodes(ctx context.Context) error {
	for _, node := range nodes() {
		if err := s.Client.Create(ctx, node); err != nil {
			return err
		}
	}
	for _, class := range []*storagev1.StorageClass{
		{ObjectMeta: metav1.ObjectMeta{Name: "standard", Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}}},
		{ObjectMeta: metav1.ObjectMeta{Name: LocalStorageClass}, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer)},
	} {
		class.Provisioner = provisionerName
		if err := s.Client.Create(ctx, class); err != nil {
			return err
		}
	}
	mgr, err := ctrl.NewManager(s.Config, ctrl.Options{
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true), MaxConcurrentReconciles: 8},
	})
	if err != nil {
		return err
	}
	if err := ctrl.NewControllerManagedBy(mgr).For(&corev1.Pod{}).Complete(&kubelet{Client: mgr.GetClient()}); err != nil {
		return err
	}
	if err := ctrl.NewControllerManagedBy(mgr).For(&corev1.PersistentVolumeClaim{}).Complete(provisioner{mgr.GetClient()}); err != nil {
		return err
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stopNodes = stop
	go func() {
		if err := mgr.Start(running); err != nil && running.Err() == nil {
			fmt.Fprintln(s.options.Progress, "The simulated nodes stopped:", err)
		}
	}()
	return nil
}
