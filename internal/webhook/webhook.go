// Package webhook serves intake, and the stand-ins for the two admission policies.
// The rules that decide when each is called are in config/webhook/manifests.yaml.
package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/config"
	"github.com/tekqueue/tekqueue/internal/intake"
	"github.com/tekqueue/tekqueue/internal/metrics"
	"github.com/tekqueue/tekqueue/internal/rules"
)

// Intake is the PipelineRun webhook.
type Intake struct {
	Config *config.Watcher
	// Cache answers for LocalQueues, so that intake makes no network call.
	Cache client.Reader
	// Self is the user name that the controller writes under.
	Self string
}

// Register adds every webhook to a server.
func Register(server webhook.Server, runs *Intake) {
	for name, handle := range map[string]admission.HandlerFunc{"pipelineruns": runs.Handle, "pods": gatePod, "taskruns": holdTaskRun} {
		server.Register("/"+name, serve(name, handle))
	}
}

// Handle implements admission.Handler.
func (i *Intake) Handle(ctx context.Context, request admission.Request) admission.Response {
	if request.Operation == admissionv1.Update {
		if i.isOwnWrite(request) {
			return admission.Allowed("")
		}
		return respond(intake.Update(request.OldObject.Raw, request.Object.Raw))
	}
	err := i.Cache.Get(ctx, client.ObjectKey{Namespace: request.Namespace, Name: string(kueueconstants.DefaultLocalQueueName)}, &kueue.LocalQueue{})
	if client.IgnoreNotFound(err) != nil {
		return admission.Errored(http.StatusServiceUnavailable, err)
	}
	policy := i.Config.Current().Intake()
	patch, err := intake.Create(policy, intake.Submission{
		APIVersion: request.Kind.Version, Namespace: request.Namespace, JSON: request.Object.Raw, HasDefaultQueue: err == nil,
	})
	if !policy.Rules.Empty() {
		metrics.RulesEvaluated(errors.As(err, new(*rules.Error)))
	}
	return respond(patch, err)
}

// isOwnWrite checks the field manager too, for a controller that runs on a person's kubeconfig.
func (i *Intake) isOwnWrite(request admission.Request) bool {
	var options metav1.UpdateOptions
	return request.UserInfo.Username == i.Self && json.Unmarshal(request.Options.Raw, &options) == nil && options.FieldManager == v1alpha1.FieldManager
}

func respond(patch *intake.Patch, err error) admission.Response {
	if err != nil {
		return admission.Denied(err.Error())
	}
	return admission.Patched("", patch.Operations()...).WithWarnings(patch.Warnings...)
}
