package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	resourcehelper "k8s.io/component-helpers/resource"
	"knative.dev/pkg/apis"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/test/sandbox/script"
)

const (
	// The quota is room for this many runs at their peak.
	room = 8
	// inFlight runs are submitted and not finished at all times, which keeps the queue full.
	inFlight = 7 * room / 2
	// The first runs all start together on an empty queue, so counting begins after one length, and goes on for two.
	warmUp, counted = 1, 2
)

// An outcome is one contender's on one shape.
type outcome struct {
	// builds is the task work done while counting, in whole runs. Runs end in
	// batches, so the number that ended, finished, is too coarse to compare.
	builds, finished float64
	// span is the median time from a run's first pod to its end, in units.
	span float64
	// mostUsed is the greatest part of the quota that started pods ever requested.
	mostUsed float64
	// gateDelay is the median time from a pod's creation to the lifting of its gate.
	gateDelay time.Duration
}

func reportBuilds(ctx context.Context) error {
	contenders := []contender{tunedPeer(), ours, byPods}
	results, err := inTurns(ctx, contenders, measureBuilds)
	if err != nil {
		return err
	}
	fmt.Printf("\nBuilds finished for a fixed quota, as a ratio to the peer (runs of %s, median of %d)\n\n", *length, *repeats)
	fmt.Println("| Shape | tekqueue | Pod integration | Runs that ended: peer, tekqueue, pods | Start to finish, in units: peer, tekqueue, pods | Most of the quota used: peer, tekqueue | Gate delay |\n|---|---|---|---|---|---|---|")
	var bars []bar
	mean := bar{label: "geometric mean", ours: 1, pods: 1}
	for i, s := range shapes {
		of := func(who int, figure func(outcome) float64) float64 {
			return median(results[who], func(round []outcome) float64 { return figure(round[i]) })
		}
		// An overrun in one round must show, so this is no median.
		mostUsed := func(who int) (most float64) {
			for _, round := range results[who] {
				most = max(most, round[i].mostUsed)
			}
			return 100 * most
		}
		// A round in which no run ended has no time from start to finish.
		span := func(who int) float64 {
			ended := slices.DeleteFunc(slices.Clone(results[who]), func(round []outcome) bool { return round[i].finished == 0 })
			return median(ended, func(round []outcome) float64 { return round[i].span })
		}
		rate := func(o outcome) float64 { return o.builds }
		b := bar{s.name, of(1, rate) / of(0, rate), of(2, rate) / of(0, rate)}
		bars, mean.ours, mean.pods = append(bars, b), mean.ours*math.Pow(b.ours, 1/float64(len(shapes))), mean.pods*math.Pow(b.pods, 1/float64(len(shapes)))
		ended := func(o outcome) float64 { return o.finished }
		fmt.Printf("| %s | %.2f | %.2f | %.0f, %.0f, %.0f | %.1f, %.1f, %.1f | %.0f%%, %.0f%% | %.0f ms |\n", s.name, b.ours, b.pods,
			of(0, ended), of(1, ended), of(2, ended), span(0), span(1), span(2),
			mostUsed(0), mostUsed(1), of(1, func(o outcome) float64 { return o.gateDelay.Seconds() * 1000 }))
	}
	fmt.Printf("| **%s** | **%.2f** | %.2f | | | | |\n", mean.label, mean.ours, mean.pods)
	return drawChart(append(bars, mean))
}

// measureBuilds runs all the shapes at once, each in a queue of its own.
func measureBuilds(ctx context.Context, c contender) ([]outcome, error) {
	a, err := c.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer a.Stop()
	outcomes := make([]outcome, len(shapes))
	group, ctx := errgroup.WithContext(ctx)
	for i, s := range shapes {
		group.Go(func() (err error) {
			// Apart, their first bursts do not swamp the control plane.
			time.Sleep(time.Duration(i) * *length / 16)
			outcomes[i], err = (&feeder{arena: a, shape: s, declares: c.declares, namespace: fmt.Sprint("shape-", i)}).measure(ctx)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i, o := range outcomes {
		fmt.Fprintf(os.Stderr, "  %s: %.1f builds, %.1f units each\n", shapes[i].name, o.builds, o.span)
	}
	return outcomes, nil
}

// A feeder keeps one queue full, and times what comes out.
type feeder struct {
	*arena
	shape
	declares  bool
	namespace string
	// peak is in millicores. It is the smallest annotation that never overruns.
	peak      int64
	submitted int

	from, until time.Time
	// work is in millicore-seconds.
	work, finished float64
	credited       map[string]bool
	spans, gates   []float64
	began, born    map[string]time.Time
	using          map[string]int64
	ended          map[string]bool
	mostUsed       int64
}

func (f *feeder) submit(ctx context.Context) error {
	run := f.run()
	if f.submitted++; f.declares {
		run.Annotate(v1alpha1.RequestsAnnotationPrefix+"cpu", fmt.Sprint(f.peak, "m"))
	}
	run.Namespace, run.Name = f.namespace, fmt.Sprintf("run-%03d", f.submitted)
	return f.Client.Create(ctx, run.PipelineRun)
}

func (f *feeder) measure(ctx context.Context) (outcome, error) {
	planned, err := f.run().Plan(nil)
	if err != nil {
		return outcome{}, err
	}
	f.peak = planned.PodSets[0].Peak[corev1.ResourceCPU]
	f.began, f.born, f.using, f.ended = map[string]time.Time{}, map[string]time.Time{}, map[string]int64{}, map[string]bool{}
	if err := f.addQueue(ctx, f.namespace, fmt.Sprintf("cpu=%dm tekton.dev/pipelineruns=1000", room*f.peak)); err != nil {
		return outcome{}, err
	}
	var watches [2]watch.Interface
	for i, list := range []client.ObjectList{&corev1.PodList{}, &tektonv1.PipelineRunList{}} {
		if watches[i], err = f.Client.Watch(ctx, list, client.InNamespace(f.namespace)); err != nil {
			return outcome{}, err
		}
		defer watches[i].Stop()
	}
	f.from, f.credited = time.Now().Add(warmUp**length), map[string]bool{}
	f.until = f.from.Add(counted * *length)
	submissions := time.Tick(200 * time.Millisecond)
	for time.Now().Before(f.until) {
		var event watch.Event
		select {
		case <-submissions:
			if f.submitted-len(f.ended) < inFlight {
				err = f.submit(ctx)
			}
			if err != nil {
				return outcome{}, err
			}
			continue
		case event = <-watches[0].ResultChan():
		case event = <-watches[1].ResultChan():
		}
		if err := f.note(ctx, event); err != nil {
			return outcome{}, err
		}
	}
	var perRun float64
	for i, task := range f.run().Spec.PipelineSpec.Tasks {
		lasts, _ := time.ParseDuration(task.TaskSpec.Metadata.Annotations[script.DurationAnnotation])
		perRun += float64(planned.Tasks[i].Groups[0].Requests[corev1.ResourceCPU]) * lasts.Seconds()
	}
	self := func(x float64) float64 { return x }
	return outcome{
		builds: f.work / perRun, finished: f.finished, span: median(f.spans, self),
		mostUsed: float64(f.mostUsed) / float64(room*f.peak), gateDelay: time.Duration(median(f.gates, self)),
	}, nil
}

func (f *feeder) note(ctx context.Context, event watch.Event) error {
	now := time.Now()
	switch object := event.Object.(type) {
	case *tektonv1.PipelineRun:
		if !object.IsDone() || f.ended[object.Name] {
			break
		}
		if f.ended[object.Name] = true; !object.IsSuccessful() {
			return f.reportFailure(ctx, object)
		} else if now.After(f.from) {
			f.finished, f.spans = f.finished+1, append(f.spans, float64(now.Sub(f.began[object.Name]))/float64(f.unit()))
		}
	case *corev1.Pod:
		if event.Type == watch.Added {
			f.born[object.Name] = now
		}
		if _, counted := f.using[object.Name]; !counted && len(object.Spec.SchedulingGates) == 0 {
			requests := resourcehelper.PodRequests(object, resourcehelper.PodResourcesOptions{})
			f.using[object.Name], f.gates = requests.Cpu().MilliValue(), append(f.gates, float64(now.Sub(f.born[object.Name])))
			if run := object.Labels["tekton.dev/pipelineRun"]; f.began[run].IsZero() {
				f.began[run] = now
			}
		}
		if object.Status.Phase == corev1.PodRunning && !f.credited[object.Name] {
			// Only the task's own duration is work. The control plane's delays are not.
			lasts, _ := time.ParseDuration(object.Annotations[script.DurationAnnotation])
			within := min(lasts, f.until.Sub(now)) - max(0, f.from.Sub(now))
			f.credited[object.Name], f.work = true, f.work+float64(f.using[object.Name])*max(0, within).Seconds()
		}
		if object.Status.Phase == corev1.PodSucceeded {
			f.using[object.Name] = 0
		}
		var used int64
		for _, cpu := range f.using {
			used += cpu
		}
		f.mostUsed = max(f.mostUsed, used)
	default:
		return fmt.Errorf("the watch ended: %v", event.Object)
	}
	return nil
}

// reportFailure names the cause and lets the measuring go on: Tekton can fail a task by itself on an overloaded machine.
func (f *feeder) reportFailure(ctx context.Context, run *tektonv1.PipelineRun) error {
	fmt.Printf("%s: %s failed: %s\n", f.name, run.Name, run.Status.GetCondition(apis.ConditionSucceeded).Message)
	var taskRuns tektonv1.TaskRunList
	err := f.Client.List(ctx, &taskRuns, client.InNamespace(f.namespace), client.MatchingLabels{"tekton.dev/pipelineRun": run.Name})
	for _, taskRun := range taskRuns.Items {
		if result := taskRun.Status.GetCondition(apis.ConditionSucceeded); result.IsFalse() {
			fmt.Printf("  %s: %s\n", taskRun.Name, result.Message)
		}
	}
	return err
}
