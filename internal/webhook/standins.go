package webhook

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
)

func gatePod(_ context.Context, request admission.Request) admission.Response {
	var pod struct {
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
	return admission.Patched("", jsonpatch.NewOperation("add", "/spec/schedulingGates", append(gates, ours)))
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
