package controller

import (
	"context"
	"encoding/json"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/apis"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// setOutcome writes the status of a run that Tekton does not act on. Unknown
// starts the status afresh, and anything else ends the run.
func (j *job) setOutcome(ctx context.Context, outcome corev1.ConditionStatus, reason tektonv1.PipelineRunReason, message string) error {
	now := metav1.Now()
	var status tektonv1.PipelineRunStatus
	status.Conditions = []apis.Condition{{
		Type: apis.ConditionSucceeded, Status: outcome, LastTransitionTime: apis.VolatileTime{Inner: now},
		Reason: reason.String(), Message: plainText(message, maxNote),
	}}
	if outcome != corev1.ConditionUnknown {
		status.StartTime, status.CompletionTime = j.Status.StartTime, &now
	}
	// Setting the resource version makes a stale write conflict.
	patch, err := json.Marshal([]jsonpatch.Operation{
		jsonpatch.NewOperation("replace", "/metadata/resourceVersion", j.ResourceVersion), jsonpatch.NewOperation("add", "/status", status),
	})
	if err != nil {
		return err
	}
	version := j.ResourceVersion
	if err := j.client.Status().Patch(ctx, j.DeepCopy(), client.RawPatch(types.JSONPatchType, patch)); err != nil {
		return client.IgnoreNotFound(err)
	}
	j.ledger.replacedVersion = version
	return wait(cacheLag)
}
