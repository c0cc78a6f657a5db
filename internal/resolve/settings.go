package resolve

import (
	"context"
	"fmt"
	"slices"

	tektonconfig "github.com/tektoncd/pipeline/pkg/apis/config"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/internal/params"
	"github.com/tekqueue/tekqueue/internal/plan"
)

// DefaultTektonNamespace is where upstream Tekton keeps its ConfigMaps.
const DefaultTektonNamespace = "tekton-pipelines"

// The ConfigMaps that shape Tekton's pods.
const (
	defaultsConfigMap = "config-defaults"
	flagsConfigMap    = "feature-flags"
)

// Settings reads what shapes a run's pods in a cluster. Lists of small kinds
// come from reader, which may be a cache, and single claims from live.
func Settings(ctx context.Context, reader, live client.Reader, tektonNamespace string, run *tektonv1.PipelineRun) (plan.Cluster, error) {
	var objects Objects
	for _, name := range []string{defaultsConfigMap, flagsConfigMap} {
		var configMap corev1.ConfigMap
		if err := reader.Get(ctx, client.ObjectKey{Namespace: tektonNamespace, Name: name}, &configMap); client.IgnoreNotFound(err) != nil {
			return plan.Cluster{}, err
		}
		objects.ConfigMaps = append(objects.ConfigMaps, configMap)
	}
	var ranges corev1.LimitRangeList
	var classes nodev1.RuntimeClassList
	if err := reader.List(ctx, &ranges, client.InNamespace(run.Namespace)); err != nil {
		return plan.Cluster{}, err
	}
	if err := reader.List(ctx, &classes); err != nil {
		return plan.Cluster{}, err
	}
	objects.LimitRanges, objects.RuntimeClasses = ranges.Items, classes.Items
	scope := params.NewScope(nil, run.Spec.Params, nil)
	for _, binding := range run.Spec.Workspaces {
		if binding.PersistentVolumeClaim == nil {
			continue
		}
		// A claim that cannot be read is taken for ReadWriteOnce.
		var claim corev1.PersistentVolumeClaim
		if name := scope.String(binding.PersistentVolumeClaim.ClaimName); validName(name) == nil {
			if err := live.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: name}, &claim); client.IgnoreNotFound(err) != nil {
				return plan.Cluster{}, err
			}
		}
		objects.Claims = append(objects.Claims, claim)
	}
	return objects.Settings(run.Namespace)
}

// NodeList is an empty list for the nodes' metadata.
func NodeList() *metav1.PartialObjectMetadataList {
	return &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "NodeList"}}
}

// NodeArchs lists the architectures of a cluster's nodes.
func NodeArchs(ctx context.Context, reader client.Reader) ([]string, error) {
	nodes := NodeList()
	if err := reader.List(ctx, nodes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var archs []string
	for i := range nodes.Items {
		if arch := nodes.Items[i].Labels[corev1.LabelArchStable]; arch != "" && !slices.Contains(archs, arch) {
			archs = append(archs, arch)
		}
	}
	slices.Sort(archs)
	return archs, nil
}

// Queue reads the ClusterQueue behind a LocalQueue. It is nil if either is missing.
func Queue(ctx context.Context, reader client.Reader, localQueue client.ObjectKey) (*plan.Queue, error) {
	var local kueue.LocalQueue
	if len(validation.IsDNS1123Subdomain(localQueue.Name)) > 0 {
		return nil, nil
	}
	if err := reader.Get(ctx, localQueue, &local); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	var queues kueue.ClusterQueueList
	var cohorts kueue.CohortList
	var flavors kueue.ResourceFlavorList
	for _, list := range []client.ObjectList{&queues, &cohorts, &flavors} {
		if err := reader.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
	}
	return plan.QueueObjects{ClusterQueues: queues.Items, Cohorts: cohorts.Items, Flavors: flavors.Items}.Queue(string(local.Spec.ClusterQueue)), nil
}

// Settings picks out what shapes the pods of a run in a namespace.
func (o *Objects) Settings(namespace string) (plan.Cluster, error) {
	data := func(name string) map[string]string {
		for _, configMap := range o.ConfigMaps {
			if configMap.Name == name {
				return configMap.Data
			}
		}
		return nil
	}
	defaults, err := tektonconfig.NewDefaultsFromMap(data(defaultsConfigMap))
	if err != nil {
		return plan.Cluster{}, fmt.Errorf("ConfigMap %s: %w", defaultsConfigMap, err)
	}
	flags, err := tektonconfig.NewFeatureFlagsFromMap(data(flagsConfigMap))
	if err != nil {
		return plan.Cluster{}, fmt.Errorf("ConfigMap %s: %w", flagsConfigMap, err)
	}
	return plan.Cluster{
		Defaults: *defaults, Flags: *flags, RuntimeClasses: o.RuntimeClasses,
		LimitRanges: inNamespace(o.LimitRanges, namespace), Claims: inNamespace(o.Claims, namespace),
	}, nil
}

// inNamespace keeps objects that name no namespace too, as files often leave it out.
func inNamespace[T any, P interface {
	*T
	metav1.Object
}](objects []T, namespace string) []T {
	return slices.DeleteFunc(slices.Clone(objects), func(object T) bool {
		own := P(&object).GetNamespace()
		return own != "" && namespace != "" && own != namespace
	})
}
