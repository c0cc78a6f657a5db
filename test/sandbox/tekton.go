package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tekqueue/tekqueue/test/sandbox/script"
)

// TektonNamespace holds Tekton's ConfigMaps.
const TektonNamespace = "tekton-pipelines"

func (s *Sandbox) startTekton(ctx context.Context) error {
	objects, err := ReadManifests(s.Tools.Path("tekton/[0-9]*/*.yaml"), s.Tools.Path("tekton/*.yaml"), s.Tools.Path("tekton/resolvers/*.yaml"))
	if err != nil {
		return err
	}
	var webhooks []*unstructured.Unstructured
	objects = slices.DeleteFunc(objects, func(object *unstructured.Unstructured) bool {
		if object.GetName() == "config-observability" {
			object.Object["data"] = map[string]any{"metrics-protocol": "none"}
		}
		isWebhook := strings.HasSuffix(object.GetKind(), "WebhookConfiguration")
		if isWebhook {
			webhooks = append(webhooks, object)
		}
		return isWebhook
	})
	port, err := freePort()
	if err != nil {
		return err
	}
	if err := s.install(ctx, append(objects, webhooks...), port); err != nil {
		return err
	}
	if err := s.exposeLocally(ctx, client.ObjectKey{Namespace: TektonNamespace, Name: "tekton-pipelines-webhook"}); err != nil {
		return err
	}
	images := []string{"-nop-image", script.NopImage}
	for _, flag := range []string{"-entrypoint-image", "-sidecarlogresults-image", "-shell-image", "-shell-image-win", "-workingdirinit-image"} {
		images = append(images, flag, "sandbox.invalid/tekton")
	}
	return errors.Join(
		s.runTekton("webhook", TektonNamespace, []string{fmt.Sprint("WEBHOOK_PORT=", port)}),
		s.runTekton("controller", TektonNamespace, nil, append(images, "-disable-ha", "-threads-per-controller=8")...),
		// The hub resolver would otherwise reach for the internet.
		s.runTekton("resolvers", TektonNamespace+"-resolvers", []string{"ARTIFACT_HUB_API=http://" + loopback + ":0"}),
	)
}

func (s *Sandbox) runTekton(component, namespace string, env []string, args ...string) error {
	kubeconfig, err := s.kubeconfigFor(namespace, "tekton-pipelines-"+component)
	if err != nil {
		return err
	}
	env = append(env, "SYSTEM_NAMESPACE="+namespace, "METRICS_DOMAIN=tekton.dev/pipeline", "CONFIG_LEADERELECTION_NAME=config-leader-election-"+component)
	args = append(args, "-kubeconfig", kubeconfig, "-kube-api-qps=200", "-kube-api-burst=400")
	_, err = s.Run("tekton-"+component, s.Tools.Path("tekton-"+component), env, args...)
	return err
}

// awaitTekton returns once both the defaulting and the validating webhook answer.
func (s *Sandbox) awaitTekton(ctx context.Context) error {
	webhook := s.Process("tekton-webhook")
	return await(ctx, webhook, func(ctx context.Context) error {
		meta := metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "probe"}
		valid := &tektonv1.TaskRun{ObjectMeta: meta, Spec: tektonv1.TaskRunSpec{TaskRef: &tektonv1.TaskRef{Name: "probe"}}}
		if err := s.Client.Create(ctx, valid, client.DryRunAll); err != nil {
			return err
		}
		if valid.Spec.Timeout == nil || s.Client.Create(ctx, &tektonv1.TaskRun{ObjectMeta: meta}, client.DryRunAll) == nil {
			return errors.New("its rules are not registered")
		}
		return nil
	})
}
