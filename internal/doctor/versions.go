package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/internal/plan"
)

// Versions is what is installed.
type Versions struct {
	Kubernetes string
	// Tekton is empty when Tekton does not say, and HasTekton false when its API is missing.
	Tekton    string
	HasTekton bool
	// MaxPodSets is zero when Kueue's v1beta2 API is missing.
	MaxPodSets int
}

// ReadVersions needs only the controller's own permissions.
func ReadVersions(ctx context.Context, c client.Client, server discovery.DiscoveryInterface, tektonNamespace string) (Versions, error) {
	var v Versions
	info, err := server.ServerVersion()
	if err != nil {
		return v, err
	}
	v.Kubernetes = info.GitVersion
	_, err = server.ServerResourcesForGroupVersion("tekton.dev/v1")
	if v.HasTekton = err == nil; client.IgnoreNotFound(err) != nil {
		return v, err
	}
	// A list, since a cache that may not list would wait for good and hold up every plan without a word.
	var configMaps corev1.ConfigMapList
	if err := c.List(ctx, &configMaps, client.InNamespace(tektonNamespace), client.MatchingFields{"metadata.name": "pipelines-info"}); err != nil {
		return v, fmt.Errorf("reading Tekton's settings (check --tekton-namespace and config/rbac/tekton.yaml): %w", err)
	}
	for _, configMap := range configMaps.Items {
		v.Tekton = configMap.Data["version"]
	}
	var crd apiextensionsv1.CustomResourceDefinition
	err = c.Get(ctx, client.ObjectKey{Name: "workloads." + kueue.SchemeGroupVersion.Group}, &crd)
	for _, served := range crd.Spec.Versions {
		if served.Served && served.Name == kueue.SchemeGroupVersion.Version {
			v.MaxPodSets = int(ptr.Deref(served.Schema.OpenAPIV3Schema.Properties["spec"].Properties["podSets"].MaxItems, plan.DefaultMaxPodSets))
		}
	}
	return v, client.IgnoreNotFound(err)
}

func (v Versions) findings() []Finding {
	var found []Finding
	older := func(text, least string) bool {
		parsed, err := version.ParseGeneric(text)
		return err == nil && parsed.LessThan(version.MustParseGeneric(least))
	}
	if older(v.Kubernetes, "1.30") {
		found = append(found, fail("Kubernetes "+v.Kubernetes+" cannot change a gated pod's placement", "Upgrade Kubernetes to 1.30 or later."))
	}
	if !v.HasTekton {
		found = append(found, fail("Tekton Pipelines is not installed", "Install Tekton Pipelines v1.11 or later."))
	}
	if older(v.Tekton, "1.11") {
		found = append(found, fail("Tekton "+v.Tekton+" cannot hold a TaskRun pending, so a task that waits would use up its timeout", "Upgrade Tekton Pipelines to v1.11 or later."))
	}
	if v.MaxPodSets == 0 {
		found = append(found, fail("Kueue is missing, or too old to serve kueue.x-k8s.io/v1beta2", "Install Kueue v0.15 or later."))
	}
	if found == nil {
		return []Finding{ok(fmt.Sprintf("Kubernetes %s, Tekton %s, and Kueue with room for %d PodSets", v.Kubernetes, cmp.Or(v.Tekton, "of unknown version"), v.MaxPodSets))}
	}
	return found
}

// Err is set when the controller could not keep its promises on these versions.
func (v Versions) Err() error {
	var errs []error
	for _, finding := range v.findings() {
		if finding.Level == Fail {
			errs = append(errs, fmt.Errorf("%s. %s", finding.Text, finding.Fix))
		}
	}
	return errors.Join(errs...)
}
