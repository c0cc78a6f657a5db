package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"knative.dev/pkg/apis"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/placement"
	"github.com/tekqueue/tekqueue/test/sandbox"
)

const demoRuns = 4

func demo(ctx context.Context, s *sandbox.Sandbox) error {
	fmt.Printf("\nSubmitting %d multi-arch builds to a queue with room for two.\n\n", demoRuns)
	samples, err := sandbox.ReadManifests(sandbox.RepoPath("config/samples/multi-arch-run.yaml"))
	if err != nil {
		return err
	}
	var runs tektonv1.PipelineRunList
	began, shown := time.Now(), ""
	err = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
		// Kueue orders Workloads by the second, so these come a second apart.
		if n := len(runs.Items); n < demoRuns && time.Since(began) > time.Duration(n)*time.Second {
			run := samples[0].DeepCopy()
			run.SetName(fmt.Sprint("build-", n+1))
			run.SetNamespace(corev1.NamespaceDefault)
			if err := s.Client.Create(ctx, run); err != nil {
				return false, err
			}
		}
		if err := s.Client.List(ctx, &runs); err != nil {
			return false, err
		}
		line, done := "", len(runs.Items) == demoRuns
		for _, run := range runs.Items {
			result := run.Status.GetCondition(apis.ConditionSucceeded)
			if result.IsFalse() {
				return false, fmt.Errorf("%s failed: %s", run.Name, result.Message)
			}
			line, done = line+fmt.Sprintf("  %s %-9s", run.Name, state(&run)), done && run.IsDone()
		}
		if line != shown {
			fmt.Printf("%5.1fs%s\n", time.Since(began).Seconds(), strings.TrimRight(line, " "))
		}
		shown = line
		return done, nil
	})
	if err != nil {
		return err
	}
	return printTasks(ctx, s, runs.Items)
}

func state(run *tektonv1.PipelineRun) string {
	switch {
	case run.IsDone():
		return "succeeded"
	case run.IsPending():
		return "queued"
	}
	return "running"
}

func printTasks(ctx context.Context, s *sandbox.Sandbox, runs []tektonv1.PipelineRun) error {
	var pods corev1.PodList
	if err := s.Client.List(ctx, &pods); err != nil {
		return err
	}
	slices.SortStableFunc(pods.Items, func(a, b corev1.Pod) int { return cmp.Compare(a.CreationTimestamp.Unix(), b.CreationTimestamp.Unix()) })
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(w, "\nRUN\tTASK\tPODSET\tFLAVOR\tNODE")
	for _, run := range runs {
		placed, err := placement.Decode(run.Annotations[v1alpha1.PlacementAnnotation])
		if err != nil {
			return err
		}
		for _, pod := range pods.Items {
			if podSet := pod.Labels["kueue.x-k8s.io/podset"]; pod.Labels[v1alpha1.RunUIDLabel] == string(run.UID) {
				fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", run.Name, pod.Labels["tekton.dev/pipelineTask"], podSet, strings.Join(placed.Flavors()[podSet], ","), pod.Spec.NodeName)
			}
		}
	}
	return w.Flush()
}
