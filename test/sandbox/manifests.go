package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const crdKind = "CustomResourceDefinition"

// ReadManifests decodes every object in the YAML files that match the patterns.
func ReadManifests(patterns ...string) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for _, pattern := range patterns {
		files, err := filepath.Glob(pattern)
		if err != nil || len(files) == 0 {
			return nil, errors.Join(err, fmt.Errorf("no manifests at %s", pattern))
		}
		for _, file := range files {
			found, err := readManifest(file)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
			objects = append(objects, found...)
		}
	}
	return objects, nil
}

func readManifest(file string) ([]*unstructured.Unstructured, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var objects []*unstructured.Unstructured
	for decoder := yaml.NewYAMLToJSONDecoder(f); ; {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if object.GetName() != "" || object.GetGenerateName() != "" {
			objects = append(objects, object)
		}
	}
}

// install creates a product's objects, less those that stand for its pods.
// Its webhooks are pointed at a local port.
func (s *Sandbox) install(ctx context.Context, objects []*unstructured.Unstructured, webhookPort int) error {
	var crds []string
	for _, object := range objects {
		if slices.Contains([]string{"Deployment", "HorizontalPodAutoscaler", "Service", "APIService"}, object.GetKind()) {
			continue
		}
		setServicePorts(object.Object, webhookPort)
		if err := s.Client.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
		if object.GetKind() == crdKind {
			crds = append(crds, "crd/"+object.GetName())
		}
	}
	if len(crds) == 0 {
		return nil
	}
	_, err := s.Kubectl(ctx, append([]string{"wait", "--for=condition=Established", "--timeout", time.Minute.String()}, crds...)...)
	return err
}

func setServicePorts(object map[string]any, port int) {
	set := func(owner map[string]any, path ...string) {
		if service, found, _ := unstructured.NestedFieldNoCopy(owner, append(path, "clientConfig", "service")...); found {
			service.(map[string]any)["port"] = int64(port)
		}
	}
	set(object, "spec", "conversion", "webhook")
	webhooks, _ := object["webhooks"].([]any)
	for _, webhook := range webhooks {
		set(webhook.(map[string]any))
	}
}

// exposeLocally lets a product keep the Service name in its own certificates.
func (s *Sandbox) exposeLocally(ctx context.Context, service client.ObjectKey) error {
	return s.Client.Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: service.Namespace, Name: service.Name},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: loopback},
	})
}

func (s *Sandbox) installCRDs(ctx context.Context) error {
	objects, err := ReadManifests(s.Tools.Path("tekton/[0-9]*/*.yaml"), s.Tools.Path("kueue.yaml"))
	if err != nil {
		return err
	}
	objects = slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() != crdKind && o.GetKind() != "Namespace" })
	for _, crd := range objects {
		unstructured.RemoveNestedField(crd.Object, "spec", "conversion")
	}
	return s.install(ctx, objects, 0)
}
