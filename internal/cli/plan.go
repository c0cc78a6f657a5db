package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/config"
	"github.com/tekqueue/tekqueue/internal/plan"
	"github.com/tekqueue/tekqueue/internal/resolve"
)

// A report is one run's plan, ready to print.
type report struct {
	*plan.Plan
	name string
	// queue is empty when none is known.
	queue string
}

var formats = map[string]func(io.Writer, report) error{"table": printTable, "json": printJSON, "mermaid": printMermaid}

type planFlags struct {
	files                 []string
	output, config, queue string
	cluster               bool
	connection
	tektonNamespace string
	timeout         time.Duration
}

func newPlan() *cobra.Command {
	var f planFlags
	cmd := &cobra.Command{
		Use:   "plan (-f FILE_OR_DIR... | RUN...)",
		Short: "Show what a run asks of Kueue",
		Long: `Show the PodSets that a run asks Kueue for, and the tasks that make up each peak.

With -f, every PipelineRun in the files is planned, or every Pipeline if there is no run.
Tasks, LimitRanges and queues come from the same files, and no cluster is needed.
Without -f, the arguments name PipelineRuns in the cluster.`,
		Example: `  tekqueue plan -f .tekton/ tasks/ queues.yaml
  tekqueue plan -f run.yaml --cluster -n team-a
  tekqueue plan build-x7k2p -o mermaid`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.files, "filename", "f", nil, `file or folder to read, or "-" for stdin`)
	flags.StringVarP(&f.output, "output", "o", "table", "table, json or mermaid")
	flags.StringVar(&f.config, "config", "", "the controller's configuration file")
	flags.StringVar(&f.queue, "queue", "", "LocalQueue to plan for, in place of the run's own")
	flags.BoolVar(&f.cluster, "cluster", false, "take queues, settings and whatever the files lack from the cluster; --kubeconfig and --context imply it")
	f.addFlags(flags, "namespace of runs that name none")
	flags.StringVar(&f.tektonNamespace, "tekton-namespace", resolve.DefaultTektonNamespace, "namespace of Tekton's ConfigMaps")
	flags.DurationVar(&f.timeout, "timeout", time.Minute, "how long to wait for the cluster's resolvers, for each run")
	return cmd
}

// An origin supplies what a run's plan depends on.
type origin interface {
	gather(ctx context.Context, input *plan.Input, localQueue string) error
}

func (f *planFlags) run(cmd *cobra.Command, args []string) error {
	ctx, format := cmd.Context(), formats[f.output]
	if format == nil {
		return fmt.Errorf("--output %q: choose %s", f.output, strings.Join(slices.Sorted(maps.Keys(formats)), ", "))
	}
	if len(f.files)+len(args) == 0 {
		return errors.New("give files with -f, or the name of a run in the cluster")
	}
	configuration, err := config.Load(f.config)
	if err != nil {
		return err
	}
	from, runs, err := f.load(cmd, args)
	if err != nil {
		return err
	}
	// One run that cannot be planned does not hide the others.
	var errs []error
	for i := range runs {
		run := &runs[i]
		name := cmp.Or(run.Name, run.GenerateName, "(unnamed)")
		r, err := f.planOne(ctx, from, run, configuration.Configuration)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
			continue
		}
		r.name = name
		if err := format(cmd.OutOrStdout(), r); err != nil {
			return err
		}
	}
	return errors.Join(errs...)
}

func (f *planFlags) load(cmd *cobra.Command, args []string) (origin, []tektonv1.PipelineRun, error) {
	if len(f.files) == 0 {
		cluster, err := f.connect(&resolve.Objects{}, cmd.ErrOrStderr())
		if err != nil {
			return nil, nil, err
		}
		runs, err := cluster.runs(cmd.Context(), args)
		return cluster, runs, err
	}
	paths := slices.Concat(f.files, args)
	objects, err := resolve.ReadFiles(cmd.Context(), paths, cmd.InOrStdin())
	if err != nil {
		return nil, nil, err
	}
	for _, note := range objects.Notes {
		cmd.PrintErrln("tekqueue:", printable(note))
	}
	runs := objects.Runs
	for i := 0; len(objects.Runs) == 0 && i < len(objects.Pipelines); i++ {
		pipeline := &objects.Pipelines[i]
		runs = append(runs, tektonv1.PipelineRun{
			ObjectMeta: metav1.ObjectMeta{Name: pipeline.Name, Namespace: pipeline.Namespace, Annotations: pipeline.Annotations},
			Spec:       tektonv1.PipelineRunSpec{PipelineSpec: &pipeline.Spec},
		})
	}
	if len(runs) == 0 {
		return nil, nil, fmt.Errorf("no PipelineRun or Pipeline in %s", strings.Join(paths, ", "))
	}
	if !f.cluster && f.kubeconfig+f.context == "" {
		return fileOrigin{objects}, runs, nil
	}
	cluster, err := f.connect(objects, cmd.ErrOrStderr())
	return cluster, runs, err
}

func (f *planFlags) planOne(ctx context.Context, from origin, run *tektonv1.PipelineRun, configuration v1alpha1.Configuration) (report, error) {
	run.Namespace = cmp.Or(run.Namespace, f.namespace)
	input := plan.Input{Run: run, Config: configuration}
	localQueue := cmp.Or(f.queue, run.Labels[kueueconstants.QueueLabel], configuration.QueueName, string(kueueconstants.DefaultLocalQueueName))
	if err := from.gather(ctx, &input, localQueue); err != nil {
		return report{}, err
	}
	planned, err := plan.Build(input)
	if err != nil {
		return report{}, err
	}
	if _, err := planned.Encode(); err != nil {
		planned.Warnings = append(planned.Warnings, "the controller would refuse this run: "+err.Error())
	}
	r := report{Plan: planned}
	if input.Queue != nil {
		r.queue = input.Queue.Name
	}
	return r, nil
}

type fileOrigin struct{ objects *resolve.Objects }

func (o fileOrigin) gather(ctx context.Context, input *plan.Input, localQueue string) (err error) {
	namespace := input.Run.Namespace
	if input.Cluster, err = o.objects.Settings(namespace); err != nil {
		return err
	}
	if input.Queue, err = o.objects.QueueFor(namespace, localQueue); err != nil || input.Config.Sizing == v1alpha1.SizingDeclared {
		return err
	}
	input.Pipeline, err = resolve.Pipeline(ctx, resolve.Files{Objects: o.objects, Namespace: namespace}, input.Run, frozen(input.Run))
	return err
}

// frozen is the pipeline that Tekton has stored on a run that has started.
func frozen(run *tektonv1.PipelineRun) resolve.Started {
	return resolve.Started{Specs: map[string]*tektonv1.PipelineSpec{"": run.Status.PipelineSpec}}
}
