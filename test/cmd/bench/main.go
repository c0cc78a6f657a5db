// Command bench compares tekqueue with tekton-kueue, side by side in the sandbox. It needs Linux.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"
)

var (
	peer    = flag.String("peer", "", "path of a tekton-kueue binary; without one, tekqueue's own sizing: declared stands in")
	parts   = flag.String("parts", "builds,bursts,memory,commands", "what to measure")
	repeats = flag.Int("repeats", 3, "how many times to measure; medians are reported")
	length  = flag.Duration("length", 100*time.Second, "how long one run of each shape takes with nothing to wait for")
	bursts  = flag.String("bursts", "200,2000", "sizes of the bursts")
	stored  = flag.Int("stored", 10000, "runs in the cluster for the memory figure")
	chart   = flag.String("chart", "", "file to draw the builds chart in, as SVG")
)

func main() {
	flag.Parse()
	ctrl.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if *peer == "" {
		fmt.Println("No -peer was given, so the peer below is tekqueue with sizing: declared.")
	}
	for part := range strings.SplitSeq(*parts, ",") {
		var err error
		switch part {
		case "builds":
			err = reportBuilds(ctx)
		case "bursts":
			for text := range strings.SplitSeq(*bursts, ",") {
				size, sizeErr := strconv.Atoi(text)
				if err = cmp.Or(err, sizeErr); err == nil {
					err = reportBurst(ctx, size)
				}
			}
		case "memory":
			err = reportMemory(ctx)
		case "commands":
			err = reportCommands(ctx)
		default:
			err = fmt.Errorf("there is no part %q", part)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// inTurns measures each contender once in every round, so that a noisy spell hits them alike.
func inTurns[T any](ctx context.Context, contenders []contender, measure func(context.Context, contender) (T, error)) ([][]T, error) {
	results := make([][]T, len(contenders))
	for round := range *repeats {
		for i, c := range contenders {
			fmt.Fprintf(os.Stderr, "round %d: %s\n", round+1, c.name)
			result, err := measure(ctx, c)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			results[i] = append(results[i], result)
		}
	}
	return results, nil
}

func median[T any](items []T, of func(T) float64) float64 {
	var values []float64
	for _, item := range items {
		values = append(values, of(item))
	}
	if slices.Sort(values); values == nil {
		return 0
	}
	return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
}
