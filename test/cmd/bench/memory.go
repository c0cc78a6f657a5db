package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/kueue/pkg/controller/jobframework"

	"github.com/tekqueue/tekqueue/internal/view"
	"github.com/tekqueue/tekqueue/test/builder"
	"github.com/tekqueue/tekqueue/test/sandbox"
)

// reportMemory fills a cluster that has only the CRDs, where that is quick, and plays Kueue and Tekton itself.
func reportMemory(ctx context.Context) error {
	a, err := contender{options: sandbox.Options{CRDsOnly: true}}.enter(ctx)
	if err != nil {
		return err
	}
	defer a.Stop()
	if err := a.addQueue(ctx, burstNamespace, "cpu=1k memory=1Ti tekton.dev/pipelineruns=100"); err != nil {
		return err
	}
	fmt.Print("\nA full cluster\n\n| Runs | TaskRuns, and pods | Peak memory while filling, MiB | Peak after a restart, MiB | CPU for a restart, s | `status`, s | `status RUN`, s |\n|---|---|---|---|---|---|---|\n")
	made := 0
	for _, total := range []int{*stored / 100, *stored / 10, *stored} {
		if err := inParallel(ctx, total-made, func(i int) error { return a.store(ctx, made+i) }); err != nil {
			return err
		}
		made = total
		filled, err := a.settledUsage(ctx)
		if err != nil {
			return err
		}
		restarts := make([]usage, *repeats)
		for i := range restarts {
			a.Tekqueue().Kill()
			if err := a.Tekqueue().Resume(ctx); err != nil {
				return err
			}
			if restarts[i], err = a.settledUsage(ctx); err != nil {
				return err
			}
		}
		status := []string{a.Binary, "status", "--kubeconfig", a.Kubeconfig, "-n", burstNamespace}
		all, err := timeCommand(ctx, status...)
		if err != nil {
			return err
		}
		one, err := timeCommand(ctx, append(status, fmt.Sprint("run-", finishedRuns))...)
		if err != nil {
			return err
		}
		fmt.Printf("| %d | %d | %.0f | %.0f | %.2f | %.2f | %.2f |\n", total, total/outOf*(finishedRuns*16+runningRuns*runningTasks), filled.peakMiB,
			median(restarts, func(u usage) float64 { return u.peakMiB }), median(restarts, func(u usage) float64 { return u.cpu.Seconds() }), all.Seconds(), one.Seconds())
	}
	return nil
}

// settledUsage waits until the controller has caught up, which is when it stops using CPU.
func (a *arena) settledUsage(ctx context.Context) (now usage, err error) {
	err = wait.PollUntilContextCancel(ctx, 3*time.Second, false, func(context.Context) (idle bool, err error) {
		before := now
		now, err = a.usage()
		return now.cpu-before.cpu < 30*time.Millisecond, err
	})
	return now, err
}

// Of every fifty runs, five have finished, one is running and the rest are queued. A finished
// run takes much longer to make than a queued one, and leaves no more in the cache.
const (
	finishedRuns, runningRuns, outOf = 5, 1, 50
	// A running run has come this far, and its last task's pod is still going.
	runningTasks = 8
)

const succeeded = `"conditions":[{"type":"Succeeded","status":"True","reason":"Succeeded"}]`

func (a *arena) setStatus(ctx context.Context, object client.Object, fields string) error {
	return a.Client.Status().Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"status":{`+fields+`}}`)))
}

func (a *arena) store(ctx context.Context, i int) error {
	run := realSized(fmt.Sprint("run-", i)).PipelineRun
	run.Namespace = burstNamespace
	if err := a.Client.Create(ctx, run); err != nil {
		return err
	}
	started, finished := i%outOf < finishedRuns+runningRuns, i%outOf < finishedRuns
	if err := a.answerAsKueue(ctx, run, started); err != nil || !started {
		return err
	}
	begun, tasks := client.MergeFrom(run.DeepCopy()), runningTasks
	if finished {
		tasks = len(run.Spec.PipelineSpec.Tasks)
		run.Status.MarkSucceeded("Succeeded", "")
	}
	run.Status.PipelineSpec = run.Spec.PipelineSpec
	for task, inline := range run.Spec.PipelineSpec.Tasks[:tasks] {
		run.Status.ChildReferences = append(run.Status.ChildReferences, tektonv1.ChildStatusReference{Name: builder.TaskRunOf(run, task).Name, PipelineTaskName: inline.Name})
	}
	err := a.Client.Status().Patch(ctx, run, begun)
	for task := 0; task < tasks && err == nil; task++ {
		err = a.storeTask(ctx, builder.TaskRunOf(run, task), finished || task < tasks-1)
	}
	return err
}

func (a *arena) storeTask(ctx context.Context, taskRun *tektonv1.TaskRun, done bool) error {
	if err := a.Client.Create(ctx, taskRun); err != nil {
		return err
	}
	pod := builder.PodOf(taskRun)
	if err := a.Client.Create(ctx, pod); err != nil || !done {
		return err
	}
	return cmp.Or(a.setStatus(ctx, pod, `"phase":"Succeeded"`), a.setStatus(ctx, taskRun, succeeded+`,"podName":"`+pod.Name+`"`))
}

// answerAsKueue waits for a run's Workload, and admits it or says why not.
func (a *arena) answerAsKueue(ctx context.Context, run *tektonv1.PipelineRun, admit bool) error {
	key := client.ObjectKey{Namespace: run.Namespace, Name: jobframework.GetWorkloadNameForOwnerWithGVK(run.Name, run.UID, view.RunGVK)}
	var wl kueue.Workload
	err := wait.PollUntilContextTimeout(ctx, 80*time.Millisecond, time.Minute, false, func(ctx context.Context) (bool, error) {
		err := a.Client.Get(ctx, key, &wl)
		return err == nil, client.IgnoreNotFound(err)
	})
	if err != nil {
		return err
	}
	if admit {
		builder.Admit(&wl, []string{builder.Flavors()[0].Name})
	} else {
		meta.SetStatusCondition(&wl.Status.Conditions, metav1.Condition{
			Type: kueue.WorkloadQuotaReserved, Status: metav1.ConditionFalse, Reason: "Pending",
			Message: "couldn't assign flavors to pod set main: insufficient unused quota for cpu in flavor anywhere, 4 more needed",
		})
	}
	return a.Client.Status().Update(ctx, &wl)
}
