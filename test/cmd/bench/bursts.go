package main

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	burstNamespace = "burst"
	// The peer's rate limit as shipped would draw a larger burst out for many minutes.
	mostForShipped = 500
)

type cost struct {
	perSecond, cpuMillis, kibPerRun, mib, writes float64
	webhookP99                                   float64
}

func reportBurst(ctx context.Context, size int) error {
	contenders := []contender{ours, tunedPeer()}
	if size <= mostForShipped {
		contenders = append(contenders, peerWith("peer, as shipped"))
	}
	results, err := inTurns(ctx, contenders, func(ctx context.Context, c contender) (cost, error) { return measureBurst(ctx, c, size) })
	if err != nil {
		return err
	}
	fmt.Printf("\nA burst of %d runs (median of %d)\n\n| | tekqueue |", size, *repeats)
	for _, c := range contenders[1:] {
		fmt.Printf(" The %s | Ratio |", c.name)
	}
	fmt.Printf("\n%s|\n", strings.Repeat("|---", 2*len(contenders)))
	for _, row := range []struct {
		name string
		of   func(cost) float64
	}{
		{"Runs started a second", func(c cost) float64 { return c.perSecond }},
		{"CPU for each run, ms", func(c cost) float64 { return c.cpuMillis }},
		{"Memory added by each run, KiB", func(c cost) float64 { return c.kibPerRun }},
		{"Memory at the end, MiB", func(c cost) float64 { return c.mib }},
		{"Writes to each run", func(c cost) float64 { return c.writes }},
	} {
		us := median(results[0], row.of)
		fmt.Printf("| %s | %.1f |", row.name, us)
		for _, rounds := range results[1:] {
			fmt.Printf(" %.1f | %.2f |", median(rounds, row.of), us/median(rounds, row.of))
		}
		fmt.Println()
	}
	fmt.Printf("\ntekqueue's intake: 99%% within %.1f ms\n", 1000*median(results[0], func(c cost) float64 { return c.webhookP99 }))
	return nil
}

// measureBurst submits runs to a queue with room for them all, with Tekton's controller stopped.
func measureBurst(ctx context.Context, c contender, size int) (cost, error) {
	a, err := c.enter(ctx)
	if err != nil {
		return cost{}, err
	}
	defer a.Stop()
	a.Process("tekton-controller").Kill()
	if err := a.addQueue(ctx, burstNamespace, "cpu=1M memory=1Pi tekton.dev/pipelineruns=1M"); err != nil {
		return cost{}, err
	}
	runs, err := a.Client.Watch(ctx, &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "tekton.dev/v1", Kind: "PipelineRunList"}}, client.InNamespace(burstNamespace))
	if err != nil {
		return cost{}, err
	}
	defer runs.Stop()
	time.Sleep(2 * time.Second)
	idle, err := a.usage()
	if err != nil {
		return cost{}, err
	}

	began, submitted := time.Now(), make(chan error, 1)
	go func() {
		submitted <- inParallel(ctx, size, func(i int) error {
			run := realSized(fmt.Sprint("run-", i))
			run.Namespace = burstNamespace
			return a.Client.Create(ctx, run.PipelineRun)
		})
	}()
	// Clearing Pending is the only change to a run's spec, so it makes generation 2.
	started, writes := map[string]bool{}, map[string]int{}
	// Every run has to start, or the work done for the others would be charged to those that did.
	for len(started) < size {
		select {
		case err := <-submitted:
			if err != nil {
				return cost{}, err
			}
		case <-time.After(5 * time.Minute):
			return cost{}, fmt.Errorf("only %d of %d runs started", len(started), size)
		case event := <-runs.ResultChan():
			run, ok := event.Object.(*metav1.PartialObjectMetadata)
			if !ok {
				return cost{}, fmt.Errorf("the watch ended: %v", event.Object)
			}
			if writes[run.Name]++; event.Type == watch.Modified && run.Generation > 1 {
				started[run.Name] = true
			}
		}
	}
	result := cost{perSecond: float64(len(started)) / time.Since(began).Seconds()}
	// Some of a start's work comes after the write.
	time.Sleep(2 * time.Second)
	end, err := a.usage()
	result.cpuMillis, result.kibPerRun, result.mib = (end.cpu-idle.cpu).Seconds()*1000/float64(len(started)), (end.mib-idle.mib)*1024/float64(size), end.mib
	for name := range started {
		result.writes += float64(writes[name]) / float64(len(started))
	}
	if err == nil && !c.options.NoTekqueue {
		result.webhookP99, err = a.intakeP99(ctx)
	}
	return result, err
}

func inParallel(ctx context.Context, count int, do func(i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := 0; i < count && ctx.Err() == nil; i++ {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

var intakeBucket = regexp.MustCompile(`tekqueue_webhook_duration_seconds_bucket\{webhook="pipelineruns",le="(.*)"\} (\d+)`)

// intakeP99 is the upper bound of the bucket that holds the 99th percentile, in seconds.
func (a *arena) intakeP99(ctx context.Context) (float64, error) {
	token, err := a.ScraperToken(ctx)
	if err != nil {
		return 0, err
	}
	text, err := a.Metrics(ctx, a.Tekqueue(), token)
	buckets := intakeBucket.FindAllStringSubmatch(text, -1)
	for _, bucket := range buckets {
		within, _ := strconv.Atoi(bucket[2])
		if all, _ := strconv.Atoi(buckets[len(buckets)-1][2]); 100*within >= 99*all {
			return strconv.ParseFloat(bucket[1], 64)
		}
	}
	return 0, err
}
