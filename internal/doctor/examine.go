package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
	configapi "sigs.k8s.io/kueue/apis/config/v1beta2"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"
	"sigs.k8s.io/yaml"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/intake"
	"github.com/tekqueue/tekqueue/internal/plan"
)

// A Cluster is one to examine. Nothing in it is changed: every write is a dry run.
type Cluster struct {
	Client    client.Client
	Discovery discovery.DiscoveryInterface
	// Namespace is where the dry runs are made.
	Namespace                       string
	TektonNamespace, KueueNamespace string
}

// Examine makes every check. One that cannot be made is a finding, and does not stop the rest.
func (c Cluster) Examine(ctx context.Context) []Finding {
	versions, err := ReadVersions(ctx, c.Client, c.Discovery, c.TektonNamespace)
	if err != nil {
		return []Finding{fail("Could not read the cluster's versions: "+err.Error(), "Run doctor as a cluster admin.")}
	}
	found := versions.findings()
	if versions.Err() != nil {
		return found
	}
	for _, check := range []struct {
		what string
		make func(context.Context) ([]Finding, error)
	}{
		{"Kueue's configuration", c.kueueConfig}, {"Kueue's permissions", c.kueueAccess}, {"intake", c.intake}, {"the pod gate", c.gate},
		{"the pod template write", c.templateWrite}, {"queues and flavors", c.queues}, {"custom tasks", c.customTasks},
	} {
		more, err := check.make(ctx)
		if err != nil {
			more = []Finding{warn(fmt.Sprintf("Could not check %s: %v", check.what, err), "Run doctor as a cluster admin, with the right --kueue-namespace and --namespace.")}
		}
		found = append(found, more...)
	}
	return found
}

func (c Cluster) kueueConfig(ctx context.Context) ([]Finding, error) {
	var configMap corev1.ConfigMap
	var config struct {
		Integrations configapi.Integrations `json:"integrations"`
	}
	if err := c.Client.Get(ctx, client.ObjectKey{Namespace: c.KueueNamespace, Name: "kueue-manager-config"}, &configMap); err != nil {
		return nil, err
	}
	err := yaml.Unmarshal([]byte(configMap.Data["controller_manager_config.yaml"]), &config)
	return checkFrameworks(config.Integrations.ExternalFrameworks), err
}

func (c Cluster) kueueAccess(ctx context.Context) ([]Finding, error) {
	for _, resource := range []string{"pipelineruns", "taskruns"} {
		for _, verb := range []string{"get", "list", "watch"} {
			review := authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:" + c.KueueNamespace + ":kueue-controller-manager",
				ResourceAttributes: &authorizationv1.ResourceAttributes{Group: "tekton.dev", Resource: resource, Verb: verb},
			}}
			if err := c.Client.Create(ctx, &review); err != nil {
				return nil, err
			}
			if !review.Status.Allowed {
				return []Finding{fail("Kueue may not "+verb+" "+resource+", so it fails Tekton's pods", "Apply config/rbac/kueue.yaml.")}, nil
			}
		}
	}
	return []Finding{ok("Kueue may read PipelineRuns and TaskRuns")}, nil
}

const (
	reinstall = "Apply tekqueue's manifest again."
	checkPods = "See that tekqueue's pods are ready, and that the API server can reach its Service."
)

func (c Cluster) intake(ctx context.Context) ([]Finding, error) {
	run := &tektonv1.PipelineRun{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, GenerateName: "doctor-", Labels: map[string]string{kueueconstants.QueueLabel: "doctor"}},
		Spec:       tektonv1.PipelineRunSpec{PipelineRef: &tektonv1.PipelineRef{Name: "doctor"}},
	}
	switch err := c.Client.Create(ctx, run, client.DryRunAll); {
	case apierrors.IsInternalError(err):
		return []Finding{fail("A webhook cannot be reached, so no run can be created: "+firstClause(err), checkPods)}, nil
	case err != nil && strings.Contains(err.Error(), "intake.tekqueue.dev"):
		return []Finding{ok("Intake answers; a rule refused the test run")}, nil
	case err != nil:
		return nil, err
	case run.Labels[v1alpha1.ManagedLabel] == "":
		return []Finding{fail("Intake is not called in namespace "+c.Namespace+", so runs start without quota", reinstall)}, nil
	}
	return []Finding{ok("Intake answers, and suspends a new run")}, nil
}

func firstClause(err error) string {
	clause, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "Internal error occurred: "), ": ")
	return clause
}

func (c Cluster) gate(ctx context.Context) ([]Finding, error) {
	var policy admissionregistrationv1.MutatingAdmissionPolicyBinding
	switch err := c.Client.Get(ctx, client.ObjectKey{Name: "tekqueue-gate-pods"}, &policy); {
	case err == nil:
		return []Finding{ok("Pods are gated by an admission policy")}, nil
	case meta.IsNoMatchError(err):
		return []Finding{warn("Pods are gated by a webhook, so a task's pod fails while no replica of tekqueue is up", "Keep two replicas until Kubernetes 1.36, which serves admission policies.")}, nil
	case apierrors.IsNotFound(err):
		return []Finding{warn("Pods are gated by a webhook, so a task's pod fails while no replica of tekqueue is up", "Apply config/policy, which this cluster serves.")}, nil
	default:
		return nil, err
	}
}

func (c Cluster) templateWrite(ctx context.Context) ([]Finding, error) {
	var validation admissionregistrationv1.ValidatingWebhookConfiguration
	if err := c.Client.Get(ctx, client.ObjectKey{Name: "validation.webhook.pipeline.tekton.dev"}, &validation); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	for _, webhook := range validation.Webhooks {
		if !slices.ContainsFunc(webhook.MatchConditions, func(m admissionregistrationv1.MatchCondition) bool { return strings.Contains(m.Expression, "tekqueue") }) {
			return []Finding{ok("Tekton refuses the pod template write, so the gate alone places pods")}, nil
		}
	}
	return []Finding{ok("Tekton accepts the pod template write")}, nil
}

func (c Cluster) queues(ctx context.Context) ([]Finding, error) {
	var (
		locals    kueue.LocalQueueList
		queues    kueue.ClusterQueueList
		flavors   kueue.ResourceFlavorList
		workloads kueue.WorkloadList
		nodes     corev1.NodeList
	)
	for _, list := range []client.ObjectList{&locals, &queues, &flavors, &workloads, &nodes} {
		if err := c.Client.List(ctx, list); err != nil {
			return nil, err
		}
	}
	facts := queueFacts{QueueObjects: plan.QueueObjects{ClusterQueues: queues.Items, Flavors: flavors.Items}, localQueues: locals.Items, nodes: nodes.Items}
	for _, wl := range workloads.Items {
		if intake.Parent(wl.OwnerReferences) != nil && !meta.IsStatusConditionTrue(wl.Status.Conditions, kueue.WorkloadFinished) {
			facts.named = append(facts.named, wl.Namespace+"/"+string(wl.Spec.QueueName))
		}
	}
	return append(facts.checkQueues(), facts.checkFlavors()...), nil
}

func (c Cluster) customTasks(ctx context.Context) ([]Finding, error) {
	customRuns := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "tekton.dev/v1beta1", Kind: "CustomRunList"}}
	if err := c.Client.List(ctx, customRuns, client.HasLabels{v1alpha1.ManagedLabel}, client.Limit(1)); err != nil || len(customRuns.Items) == 0 {
		return nil, err
	}
	return []Finding{warn("Queued runs use custom tasks, whose pods are neither counted nor placed",
		"Declare what they use with "+v1alpha1.RequestsAnnotationPrefix+"<resource> on those runs.")}, nil
}
