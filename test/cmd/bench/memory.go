package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"knative.dev/pkg/apis"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tekqueue/tekqueue/internal/placement"
	"github.com/tekqueue/tekqueue/test/sandbox"
)

// reportMemory fills a cluster that has only the CRDs, where that is quick. One
// run in ten has finished and left its 16 TaskRuns; the rest are queued.
func reportMemory(ctx context.Context) error {
	a, err := contender{options: sandbox.Options{CRDsOnly: true}}.enter(ctx)
	if err != nil {
		return err
	}
	defer a.Stop()
	if err := a.addQueue(ctx, burstNamespace, "cpu=1k memory=1Ti tekton.dev/pipelineruns=100"); err != nil {
		return err
	}
	fmt.Printf("\nA full cluster, measured once\n\n| Runs | TaskRuns | Controller's memory, MiB | `tekqueue status`, s |\n|---|---|---|---|\n")
	made := 0
	for _, total := range []int{0, *stored / 10, *stored} {
		if err := inParallel(ctx, total-made, func(i int) error { return a.store(ctx, made+i) }); err != nil {
			return err
		}
		made = total
		// The controller has caught up when it stops using CPU.
		var cpu time.Duration
		var mib float64
		err := wait.PollUntilContextCancel(ctx, 2*time.Second, false, func(context.Context) (idle bool, err error) {
			before := cpu
			cpu, mib, err = a.usage()
			return cpu-before < 30*time.Millisecond, err
		})
		if err != nil {
			return err
		}
		began, list := time.Now(), exec.CommandContext(ctx, a.Binary, "status", "--kubeconfig", a.Kubeconfig, "-n", burstNamespace)
		if list.Stderr = os.Stderr; list.Run() != nil {
			return fmt.Errorf("%s failed", list)
		}
		fmt.Printf("| %d | %d | %.0f | %.2f |\n", total, total/10*16, mib, time.Since(began).Seconds())
	}
	return nil
}

func (a *arena) store(ctx context.Context, i int) error {
	run := realSized(fmt.Sprint("run-", i))
	run.Namespace = burstNamespace
	if err := a.Client.Create(ctx, run.PipelineRun); err != nil || i%10 != 0 {
		return err
	}
	finish := client.MergeFrom(run.DeepCopy())
	run.Status.PipelineSpec = run.Spec.PipelineSpec
	run.Status.SetCondition(&apis.Condition{Type: apis.ConditionSucceeded, Status: corev1.ConditionTrue, Reason: "Succeeded"})
	for _, task := range run.Spec.PipelineSpec.Tasks {
		taskRun := &tektonv1.TaskRun{Spec: tektonv1.TaskRunSpec{TaskSpec: &task.TaskSpec.TaskSpec}, ObjectMeta: metav1.ObjectMeta{
			Namespace: run.Namespace, Name: run.Name + "-" + task.Name,
			Labels:          placement.MergeLabels(run.Labels, map[string]string{"tekton.dev/pipelineRun": run.Name, "tekton.dev/pipelineTask": task.Name}),
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(run.PipelineRun, run.GetGroupVersionKind())},
		}}
		if err := a.Client.Create(ctx, taskRun); err != nil {
			return err
		}
		run.Status.ChildReferences = append(run.Status.ChildReferences, tektonv1.ChildStatusReference{Name: taskRun.Name, PipelineTaskName: task.Name})
	}
	return a.Client.Status().Patch(ctx, run.PipelineRun, finish)
}
