package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/placement"
	"github.com/tekqueue/tekqueue/internal/plan"
	"github.com/tekqueue/tekqueue/internal/resolve"
)

type clusterOrigin struct {
	*planFlags
	client  client.Client
	objects *resolve.Objects
	notes   io.Writer
}

func (f *planFlags) connect(objects *resolve.Objects, notes io.Writer) (*clusterOrigin, error) {
	restConfig, err := f.open()
	if err != nil {
		return nil, fmt.Errorf("%w (to plan files, use -f)", err)
	}
	c, err := resolve.NewClient(restConfig, client.Options{})
	return &clusterOrigin{f, c, objects, notes}, err
}

func (o *clusterOrigin) runs(ctx context.Context, names []string) ([]tektonv1.PipelineRun, error) {
	runs := make([]tektonv1.PipelineRun, len(names))
	for i, name := range names {
		run := &runs[i]
		if err := o.client.Get(ctx, client.ObjectKey{Namespace: o.namespace, Name: name}, run); err != nil {
			return nil, err
		}
		if placed, err := placement.Decode(run.Annotations[v1alpha1.PlacementAnnotation]); err == nil {
			run.Spec.TaskRunTemplate.PodTemplate = placed.Restore(run.Spec.TaskRunTemplate.PodTemplate)
		}
	}
	return runs, nil
}

// forgiving lets someone who may read only their own namespace get a plan, and says what it lacks.
type forgiving struct {
	client.Reader
	notes io.Writer
}

func (f forgiving) forgive(err error) error {
	if apierrors.IsForbidden(err) {
		fmt.Fprintln(f.notes, "tekqueue: planning without it:", printable(err.Error()))
		return nil
	}
	return err
}

func (f forgiving) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	return f.forgive(f.Reader.Get(ctx, key, object, options...))
}

func (f forgiving) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	return f.forgive(f.Reader.List(ctx, list, options...))
}

func (o *clusterOrigin) gather(ctx context.Context, input *plan.Input, localQueue string) (err error) {
	reader, run := forgiving{o.client, o.notes}, input.Run
	if input.Cluster, err = resolve.Settings(ctx, reader, reader, o.tektonNamespace, run); err != nil {
		return err
	}
	if input.Cluster.NodeArchs, err = resolve.NodeArchs(ctx, reader); err != nil {
		return err
	}
	if input.Queue, err = resolve.Queue(ctx, reader, client.ObjectKey{Namespace: run.Namespace, Name: localQueue}); err != nil {
		return err
	}
	if input.Queue == nil {
		fmt.Fprintf(o.notes, "tekqueue: found no ClusterQueue behind LocalQueue %q in namespace %q\n", localQueue, run.Namespace)
	}
	if input.Config.Sizing == v1alpha1.SizingDeclared {
		return nil
	}
	// Under another name, the requests cannot be taken for a real run's.
	stranger := run.DeepCopy()
	stranger.Name, stranger.UID = "tekqueue-plan-"+rand.String(8), ""
	cluster := &resolve.Cluster{Client: o.client, Run: stranger, DefaultResolver: input.Cluster.Defaults.DefaultResolverType}
	defer func() { err = errors.Join(err, cluster.Cleanup(context.WithoutCancel(ctx))) }()
	source := resolve.Files{Objects: o.objects, Namespace: run.Namespace, Fallback: cluster}
	for deadline := time.Now().Add(o.timeout); ; time.Sleep(200 * time.Millisecond) {
		input.Pipeline, err = resolve.Pipeline(ctx, source, stranger, frozen(run))
		if !errors.Is(err, resolve.ErrPending) || time.Now().After(deadline) {
			return err
		}
	}
}
