package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/gate"
	"github.com/tekqueue/tekqueue/internal/slim"
	"github.com/tekqueue/tekqueue/internal/status"
	"github.com/tekqueue/tekqueue/internal/view"
	"github.com/tekqueue/tekqueue/internal/wire"
)

const watchInterval = 2 * time.Second

type statusFlags struct {
	connection
	everywhere, watch bool
	output, run       string
}

func newStatus() *cobra.Command {
	var f statusFlags
	cmd := &cobra.Command{
		Use:   "status [RUN]",
		Short: "List queued runs, or say why one is not running",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			f.run = cmp.Or(args...)
			return f.show(cmd.Context(), cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	f.addFlags(flags, "namespace of the runs")
	flags.BoolVarP(&f.everywhere, "all-namespaces", "A", false, "list the runs in every namespace")
	flags.BoolVarP(&f.watch, "watch", "w", false, "print again whenever something changes")
	flags.StringVarP(&f.output, "output", "o", "table", "table, wide, json or yaml")
	return cmd
}

func (f *statusFlags) show(ctx context.Context, out io.Writer) error {
	if !slices.Contains([]string{"table", "wide", "json", "yaml"}, f.output) {
		return fmt.Errorf("--output %q: choose json, table, wide, yaml", f.output)
	}
	if f.everywhere && f.run != "" {
		return errors.New("name a run's namespace with -n, not -A")
	}
	restConfig, err := f.open()
	if err != nil {
		return err
	}
	scheme, err := view.NewScheme()
	if err != nil {
		return err
	}
	live, err := wire.NewClient(restConfig, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	if f.everywhere {
		f.namespace = ""
	}
	for shown := []byte(nil); ; {
		reports, err := f.gather(ctx, live)
		if errors.Is(err, context.Canceled) {
			return nil
		} else if err != nil {
			return err
		}
		if news := withoutWaits(reports); !bytes.Equal(news, shown) {
			if err := f.print(out, reports); err != nil || !f.watch {
				return err
			}
			shown = news
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(watchInterval):
		}
	}
}

// withoutWaits is what a watch compares, since a queued run's wait changes every time.
func withoutWaits(reports []status.Report) []byte {
	reports = slices.Clone(reports)
	for i := range reports {
		reports[i].WaitSeconds = 0
	}
	// Plain data always marshals.
	text, _ := json.Marshal(reports)
	return text
}

func (f *statusFlags) gather(ctx context.Context, live client.Reader) ([]status.Report, error) {
	reader, runs, err := view.Snapshot(ctx, live, client.ObjectKey{Namespace: f.namespace, Name: f.run})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(runs, func(a, b *slim.PipelineRun) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	reports := []status.Report{}
	for _, listed := range runs {
		// A child is part of its parent's report.
		root := reader.RootOf(ctx, listed)
		if (f.run == "" && root != listed) || (f.run != "" && listed.Name != f.run) {
			continue
		}
		wl, _, err := reader.Workloads(ctx, client.ObjectKeyFromObject(root), root)
		if err != nil {
			return nil, err
		}
		run, err := reader.Run(ctx, root, wl, view.Unseen{})
		report := status.Of(&run, gate.Decide(&run.State))
		if err != nil {
			report.Reason = err.Error()
		} else if report.State == status.Resolving && (f.run != "" || f.output != "table") {
			report.Reason = cmp.Or(lastWordOnPlanning(ctx, live, root), report.Reason)
		}
		reports = append(reports, report)
	}
	if f.run != "" && len(reports) == 0 {
		return nil, fmt.Errorf("namespace %s has no PipelineRun %q that is in a queue", f.namespace, f.run)
	}
	return reports, nil
}

// lastWordOnPlanning is the controller's latest event on why a run has no Workload, if the user may read it.
func lastWordOnPlanning(ctx context.Context, live client.Reader, run *slim.PipelineRun) (note string) {
	var events corev1.EventList
	_ = live.List(ctx, &events, client.InNamespace(run.Namespace), client.MatchingFields{"involvedObject.uid": string(run.UID)})
	slices.SortStableFunc(events.Items, func(a, b corev1.Event) int { return a.EventTime.Compare(b.EventTime.Time) })
	for _, event := range events.Items {
		if slices.Contains([]string{v1alpha1.ReasonResolving, v1alpha1.ReasonPlanFailed, v1alpha1.ReasonInadmissible}, event.Reason) {
			note = event.Message
		}
	}
	return note
}
