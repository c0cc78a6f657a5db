// Package script says what a simulated pod does, from its annotations.
package script

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tektoncd/pipeline/pkg/result"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These annotations, on a task or a whole run, say what its pods do. They may
// be changed on a running pod.
const (
	// DurationAnnotation is how long the steps take, such as "2s".
	DurationAnnotation = "sandbox.tekqueue.dev/duration"
	// ResultsAnnotation is a JSON object of results. In it, @node stands for the node's name.
	ResultsAnnotation = "sandbox.tekqueue.dev/results"
	// FailuresAnnotation is the number of attempts that fail.
	FailuresAnnotation = "sandbox.tekqueue.dev/failures"
	// StuckSidecarsAnnotation, when "true", makes sidecars ignore Tekton's stop.
	StuckSidecarsAnnotation = "sandbox.tekqueue.dev/stuck-sidecars"
)

// NopImage is what Tekton swaps into a sidecar to stop it.
const NopImage = "sandbox.invalid/nop"

var retrySuffix = regexp.MustCompile(`-retry(\d+)$`)

type script struct {
	duration time.Duration
	outcome  corev1.ContainerStateTerminated
}

func readScript(pod *corev1.Pod) (script, error) {
	duration, durationErr := time.ParseDuration(cmp.Or(pod.Annotations[DurationAnnotation], "200ms"))
	failures, failuresErr := strconv.Atoi(cmp.Or(pod.Annotations[FailuresAnnotation], "0"))
	message, resultsErr := terminationMessage(strings.ReplaceAll(cmp.Or(pod.Annotations[ResultsAnnotation], "{}"), "@node", pod.Spec.NodeName))
	attempt := 0
	if match := retrySuffix.FindStringSubmatch(pod.Name); match != nil {
		attempt, _ = strconv.Atoi(match[1])
	}
	outcome := corev1.ContainerStateTerminated{Reason: "Completed", Message: message}
	if attempt < failures {
		outcome = corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 1}
	}
	return script{duration, outcome}, errors.Join(durationErr, failuresErr, resultsErr)
}

func terminationMessage(results string) (string, error) {
	var values map[string]json.RawMessage
	if err := json.Unmarshal([]byte(results), &values); err != nil {
		return "", err
	}
	entries := []result.RunResult{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		// Arrays and objects are written as their JSON, strings as they are.
		text := string(values[name])
		_ = json.Unmarshal(values[name], &text)
		entries = append(entries, result.RunResult{Key: name, Value: text, ResultType: result.TaskRunResultType})
	}
	message, err := json.Marshal(entries)
	return string(message), err
}

// Simulate returns the pod's status at now, and how long until that changes by itself.
func Simulate(pod *corev1.Pod, start, now time.Time) (corev1.PodStatus, time.Duration) {
	status := *pod.Status.DeepCopy()
	script, err := readScript(pod)
	if err != nil {
		status.Phase, status.Message = corev1.PodFailed, fmt.Sprint("bad sandbox annotation: ", err)
		return status, 0
	}
	startedAt := metav1.NewTime(start).Rfc3339Copy()
	status.StartTime = &startedAt
	next := start.Add(script.duration).Sub(now)
	// A pod is always seen running before it is seen to end.
	stepsDone := next <= 0 && pod.Status.Phase == corev1.PodRunning
	expired := false
	if seconds := pod.Spec.ActiveDeadlineSeconds; seconds != nil {
		left := start.Add(time.Duration(*seconds) * time.Second).Sub(now)
		if expired = left <= 0; stepsDone || left < next {
			next = left
		}
	}

	running := false
	report := func(c corev1.Container, before []corev1.ContainerStatus, end *corev1.ContainerStateTerminated) corev1.ContainerStatus {
		if i := slices.IndexFunc(before, func(s corev1.ContainerStatus) bool { return s.Name == c.Name && s.State.Terminated != nil }); i >= 0 {
			return before[i]
		}
		if end == nil && expired {
			end = &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 137}
		}
		s := corev1.ContainerStatus{Name: c.Name, Image: c.Image, Ready: end == nil}
		if end == nil {
			running = true
			s.State.Running = &corev1.ContainerStateRunning{StartedAt: startedAt}
			return s
		}
		s.State.Terminated = end.DeepCopy()
		s.State.Terminated.StartedAt, s.State.Terminated.FinishedAt = startedAt, metav1.NewTime(now).Rfc3339Copy()
		return s
	}
	completed := &corev1.ContainerStateTerminated{Reason: "Completed"}
	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for _, c := range pod.Spec.InitContainers {
		end := completed
		if c.RestartPolicy != nil && !stepsDone {
			end = nil
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, report(c, pod.Status.InitContainerStatuses, end))
	}
	for _, c := range pod.Spec.Containers {
		var end *corev1.ContainerStateTerminated
		switch {
		case strings.HasPrefix(c.Name, "step-") && stepsDone:
			end = &script.outcome
		case strings.HasPrefix(c.Name, "sidecar-") && c.Image == NopImage && pod.Annotations[StuckSidecarsAnnotation] != "true":
			end = completed
		}
		status.ContainerStatuses = append(status.ContainerStatuses, report(c, pod.Status.ContainerStatuses, end))
	}

	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: startedAt}
	switch {
	case running:
		status.Phase, ready.Status = corev1.PodRunning, corev1.ConditionTrue
	case expired:
		status.Phase, status.Reason = corev1.PodFailed, "DeadlineExceeded"
	case script.outcome.ExitCode != 0:
		status.Phase = corev1.PodFailed
	default:
		status.Phase = corev1.PodSucceeded
	}
	status.Conditions = append(slices.DeleteFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == ready.Type }), ready)
	return status, max(next, 0)
}
