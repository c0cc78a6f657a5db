package webhook

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	podconstants "sigs.k8s.io/kueue/pkg/controller/jobs/pod/constants"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/placement"
)

// gatePod does what config/policy/gate-pods.yaml does.
func gatePod(_ context.Context, request admission.Request) admission.Response {
	var pod struct {
		Metadata struct {
			Labels      map[string]string `json:"labels"`
			Annotations map[string]string `json:"annotations"`
		} `json:"metadata"`
		Spec struct {
			SchedulingGates []corev1.PodSchedulingGate `json:"schedulingGates"`
		} `json:"spec"`
	}
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	gates, ours := pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: v1alpha1.SchedulingGate}
	if slices.Contains(gates, ours) {
		return admission.Allowed("")
	}
	patch := []jsonpatch.Operation{jsonpatch.NewOperation("add", "/spec/schedulingGates", append(gates, ours))}
	// A pod that Kueue has already gated is in its queue, and the mark would have us lift that gate.
	if pod.Metadata.Labels[pipeline.TaskRunLabelKey] != "" && !slices.Contains(gates, corev1.PodSchedulingGate{Name: podconstants.SchedulingGateName}) {
		mark := map[string]string{podconstants.SuspendedByParentAnnotation: v1alpha1.SuspendingParent}
		patch = append(patch, jsonpatch.NewOperation("add", "/metadata/annotations", placement.MergeLabels(pod.Metadata.Annotations, mark)))
	}
	return admission.Patched("", patch...)
}

// holdTaskRun never refuses: a TaskRun that Tekton fails to create costs a matrix its remaining cells.
func holdTaskRun(_ context.Context, request admission.Request) admission.Response {
	var taskRun struct {
		Spec *struct {
			Status string `json:"status"`
		} `json:"spec"`
	}
	if json.Unmarshal(request.Object.Raw, &taskRun) != nil || taskRun.Spec == nil || taskRun.Spec.Status != "" {
		return admission.Allowed("")
	}
	return admission.Patched("", jsonpatch.NewOperation("add", "/spec/status", tektonv1.TaskRunSpecStatusPending))
}
