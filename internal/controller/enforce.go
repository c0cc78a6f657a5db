package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/gate"
	"github.com/tekqueue/tekqueue/internal/placement"
	"github.com/tekqueue/tekqueue/internal/view"
)

// enforce carries out the gate's decision.
func (j *job) enforce(ctx context.Context) error {
	var errs []error
	for _, start := range j.decision.Start {
		errs = append(errs, j.startPod(ctx, start))
	}
	for _, release := range j.decision.Release {
		errs = append(errs, j.letGo(ctx, release.Cell, "", release.Detach))
	}
	for _, cell := range j.decision.Cancel {
		errs = append(errs, j.letGo(ctx, cell, tektonv1.TaskRunSpecStatusCancelled, false))
	}
	for _, name := range j.decision.Dismiss {
		errs = append(errs, client.IgnoreNotFound(j.client.Delete(ctx, j.Pods[name].DeepCopy(), client.Preconditions{UID: &j.Pods[name].UID})))
	}
	for _, end := range j.decision.End {
		errs = append(errs, j.endPod(ctx, end))
	}
	for _, child := range j.Children {
		if j.Labels[v1alpha1.HoldLabel] != "" && child.Labels[v1alpha1.HoldLabel] == "" && !child.Status.Done() {
			labelled := child.DeepCopy()
			metav1.SetMetaDataLabel(&labelled.ObjectMeta, v1alpha1.HoldLabel, "true")
			errs = append(errs, client.IgnoreNotFound(j.client.Patch(ctx, labelled, client.MergeFrom(child))))
		}
	}
	return errors.Join(errs...)
}

// startPod places a pod and lifts its gate, in one patch.
func (j *job) startPod(ctx context.Context, start gate.Start) error {
	gated, podSet := j.Pods[start.Pod], j.Placement.PodSet(start.PodSet)
	if podSet == nil {
		return j.complain(fmt.Errorf("its admission has no PodSet %s", start.PodSet))
	}
	placed := gated.DeepCopy()
	podSet.Place(placed, start.Selector, start.Node)
	if served := j.Pods[start.Serves]; served != nil {
		placed.Spec.Tolerations = placement.MergeTolerations(placed.Spec.Tolerations, served.Spec.Tolerations)
	}
	metav1.SetMetaDataLabel(&placed.ObjectMeta, v1alpha1.RunUIDLabel, string(j.UID))
	view.LiftGates(placed)

	switch err := j.patchPod(ctx, gated, placed); {
	case err == nil:
		j.ledger.Started[placed.UID] = placed
		return nil
	case isRefusal(err):
		j.say(corev1.EventTypeWarning, v1alpha1.ReasonTaskWaiting, start.Pod, fmt.Sprintf("Pod %s could not be placed: %v", start.Pod, err))
		return err
	default:
		// The patch may have been applied all the same.
		j.ledger.current = false
		return client.IgnoreNotFound(err)
	}
}

// patchPod sends the difference, and the UID so that it cannot reach a successor of the same name.
func (j *job) patchPod(ctx context.Context, before, after *corev1.Pod) error {
	base := before.DeepCopy()
	base.UID = ""
	patch, err := client.MergeFrom(base).Data(after)
	if err != nil {
		return err
	}
	return j.client.Patch(ctx, metadataOf(corev1.SchemeGroupVersion.WithKind("Pod"), client.ObjectKeyFromObject(before)), client.RawPatch(types.MergePatchType, patch))
}

func (j *job) endPod(ctx context.Context, end gate.End) error {
	ended := j.Pods[end.Pod].DeepCopy()
	ended.Spec.ActiveDeadlineSeconds = new(int64(view.EndNow))
	if end.Stuck {
		j.say(corev1.EventTypeWarning, v1alpha1.ReasonSidecarStuck, "", fmt.Sprintf(
			"Pod %s was still running %s after task %q ended, and is being stopped so that its quota can go back. Make its sidecars exit on SIGTERM",
			end.Pod, gate.Patience, end.Task))
	}
	return client.IgnoreNotFound(j.patchPod(ctx, j.Pods[end.Pod], ended))
}

// letGo changes a held TaskRun's status, provided that it is still held.
func (j *job) letGo(ctx context.Context, name string, status tektonv1.TaskRunSpecStatus, detach bool) error {
	taskRun := j.TaskRuns[name]
	operations := []jsonpatch.Operation{
		jsonpatch.NewOperation("test", "/spec/status", tektonv1.TaskRunSpecStatusPending),
		jsonpatch.NewOperation("replace", "/spec/status", status),
	}
	if detach && taskRun.Annotations[view.AssistantAnnotation] != "" {
		operations = append(operations, jsonpatch.NewOperation("remove", "/metadata/annotations/"+strings.ReplaceAll(view.AssistantAnnotation, "/", "~1"), nil))
	}
	patch, err := json.Marshal(operations)
	if err != nil {
		return err
	}
	switch err := j.client.Patch(ctx, metadataOf(tektonv1.SchemeGroupVersion.WithKind("TaskRun"), client.ObjectKeyFromObject(taskRun)), client.RawPatch(types.JSONPatchType, patch)); {
	case apierrors.IsInvalid(err):
		// The test failed: someone else changed the status, and the cache will say so.
		return wait(time.Second)
	case err != nil:
		return client.IgnoreNotFound(err)
	}
	j.ledger.Released[taskRun.UID] = status == ""
	return nil
}
