package main

import (
	"context"
	"errors"
	"os"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/test/builder"
	"github.com/tekqueue/tekqueue/test/sandbox"
)

// A contender is one way to queue runs.
type contender struct {
	name    string
	options sandbox.Options
	// peerFlags, if set, has the peer's binary run with them.
	peerFlags []string
	// declares means that its runs need their size as an annotation.
	declares bool
}

var (
	ours   = contender{name: "tekqueue"}
	byPods = contender{name: "Kueue's pod integration", options: sandbox.Options{NoTekqueue: true, Kueue: sandbox.KueueOptions{IgnorantOfTekton: true}}}
)

func peerWith(name string, flags ...string) contender {
	if *peer == "" {
		return contender{name: name, options: sandbox.Options{Config: "sizing: declared"}, declares: true}
	}
	return contender{name: name, options: sandbox.Options{NoTekqueue: true}, peerFlags: append(flags, "--health-probe-bind-address=0"), declares: true}
}

func tunedPeer() contender { return peerWith("peer, tuned", "--qps=1000", "--burst=1000") }

// An arena is a fresh sandbox with one contender in it.
type arena struct {
	*sandbox.Sandbox
	// processes are the contender's own.
	processes []*sandbox.Process
}

func (c contender) enter(ctx context.Context) (*arena, error) {
	s, err := sandbox.Start(ctx, c.options)
	if err != nil {
		return nil, err
	}
	a := &arena{Sandbox: s}
	if !c.options.NoTekqueue {
		a.processes = append(a.processes, s.Tekqueue().Process)
	}
	if err = s.Client.Create(ctx, &builder.Flavors()[0]); err == nil && c.peerFlags != nil {
		err = a.startPeer(ctx, c.peerFlags)
	}
	if err != nil {
		s.Stop()
		return nil, err
	}
	return a, nil
}

// The peer has no flag for its webhook's port, and reads its namespace from the
// file that a pod would have. A private mount supplies that without root.
const (
	peerPort = 9443
	inAPod   = `d=/var/run/secrets/kubernetes.io/serviceaccount; mount -t tmpfs tmpfs /var/run/ && mkdir -p $d && echo default > $d/namespace && exec "$0" "$@"`
)

func (a *arena) startPeer(ctx context.Context, flags []string) error {
	hooks := envtest.WebhookInstallOptions{LocalServingHost: "127.0.0.1", LocalServingPort: peerPort, MutatingWebhooks: []*admissionregistrationv1.MutatingWebhookConfiguration{{
		ObjectMeta: metav1.ObjectMeta{Name: "peer"},
		Webhooks: []admissionregistrationv1.MutatingWebhook{{
			Name: "peer.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionregistrationv1.SideEffectClassNone),
			ClientConfig: admissionregistrationv1.WebhookClientConfig{Service: &admissionregistrationv1.ServiceReference{Path: new("mutate-tekton-dev-v1-pipelinerun")}},
			Rules: []admissionregistrationv1.RuleWithOperations{{
				Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Create},
				Rule:       admissionregistrationv1.Rule{APIGroups: []string{"tekton.dev"}, APIVersions: []string{"v1"}, Resources: []string{"pipelineruns"}},
			}},
		}},
	}}}
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "tekton-kueue-config"}, Data: map[string]string{"config.yaml": "queueName: " + builder.LocalQueue}}
	if err := errors.Join(hooks.Install(a.Config), a.Client.Create(ctx, configMap)); err != nil {
		return err
	}
	certs := a.Dir + "/peer-certs"
	if err := os.Rename(hooks.LocalServingCertDir, certs); err != nil {
		return err
	}
	for _, command := range [][]string{{"controller"}, {"webhook", "--webhook-cert-path", certs}} {
		args := append([]string{"--map-root-user", "--mount", "sh", "-c", inAPod, *peer}, append(append(command, "--kubeconfig", a.Kubeconfig), flags...)...)
		process, err := a.Run("peer-"+command[0], "unshare", nil, args...)
		if a.processes = append(a.processes, process); err != nil {
			return err
		}
	}
	return wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, time.Minute, false, func(ctx context.Context) (bool, error) {
		probe := builder.Run("probe", builder.Task("a"))
		probe.Namespace = "default"
		return a.Client.Create(ctx, probe.PipelineRun, client.DryRunAll) == nil && probe.IsPending(), nil
	})
}

// addQueue makes a namespace with a queue of its own.
func (a *arena) addQueue(ctx context.Context, namespace, quota string) error {
	queue := builder.Queue("anywhere", quota)
	queue.Name = namespace
	err := errors.Join(
		a.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}),
		client.IgnoreAlreadyExists(a.Client.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "default"}})),
		a.Client.Create(ctx, queue.ClusterQueue),
		a.Client.Create(ctx, &kueue.LocalQueue{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: builder.LocalQueue}, Spec: kueue.LocalQueueSpec{ClusterQueue: kueue.ClusterQueueReference(namespace)},
		}))
	time.Sleep(500 * time.Millisecond)
	return err
}
