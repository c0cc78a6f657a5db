package resolve

import (
	"context"
	"errors"
	"fmt"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	resolutionv1beta1 "github.com/tektoncd/pipeline/pkg/apis/resolution/v1beta1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/internal/wire"
)

// ErrNotFound is within a Failure for a Pipeline or Task that the namespace lacks.
var ErrNotFound = errors.New("not found")

// Cluster is a Source that reads a run's namespace, and asks Tekton's resolvers for the rest.
type Cluster struct {
	// Client should be uncached: a Task that was just applied has to be found.
	Client client.Client
	// Run owns the ResolutionRequests, unless it has no UID because it is not in the cluster.
	Run *tektonv1.PipelineRun
	// DefaultResolver is Tekton's default-resolver-type.
	DefaultResolver string

	made []client.Object
}

// Pipeline implements Source.
func (c *Cluster) Pipeline(ctx context.Context, ref Ref) (*tektonv1.Pipeline, error) {
	return fetch(ctx, c, ref, func(o *Objects) []tektonv1.Pipeline { return o.Pipelines })
}

// Task implements Source.
func (c *Cluster) Task(ctx context.Context, ref Ref) (*tektonv1.Task, error) {
	return fetch(ctx, c, ref, func(o *Objects) []tektonv1.Task { return o.Tasks })
}

func fetch[T any, P interface {
	*T
	client.Object
}](ctx context.Context, c *Cluster, ref Ref, pick func(*Objects) []T) (*T, error) {
	if ref.Name == "" && ref.Resolver == "" {
		ref.Resolver = c.DefaultResolver
	}
	if ref.Resolver == "" {
		object := new(T)
		return object, c.local(ctx, ref.Name, P(object))
	}
	data, err := c.remote(ctx, ref)
	if err != nil {
		return nil, err
	}
	var objects Objects
	if err := objects.Read(ctx, "the resolver's answer", data); err != nil {
		return nil, &Failure{Err: err}
	}
	if found := pick(&objects); len(found) > 0 {
		return &found[0], nil
	}
	return nil, &Failure{Err: errors.New("the resolver's answer is of another kind")}
}

func (c *Cluster) local(ctx context.Context, name string, object client.Object) error {
	if err := validName(name); err != nil {
		return &Failure{Err: err}
	}
	err := c.Client.Get(ctx, client.ObjectKey{Namespace: c.Run.Namespace, Name: name}, object)
	if apierrors.IsNotFound(err) {
		return &Failure{Err: fmt.Errorf("%w in namespace %s", ErrNotFound, c.Run.Namespace)}
	}
	return err
}

// validName keeps users' text out of a request's path.
func validName(name string) error {
	if problems := validation.IsDNS1123Subdomain(name); problems != nil {
		return fmt.Errorf("not a valid name: %s", strings.Join(problems, "; "))
	}
	return nil
}

// NewClient returns an uncached client that reads Tekton's kinds whole.
func NewClient(config *rest.Config, options client.Options) (client.Client, error) {
	options.Scheme = runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, kueue.AddToScheme, tektonv1.AddToScheme, resolutionv1beta1.AddToScheme)
	if err := builder.AddToScheme(options.Scheme); err != nil {
		return nil, err
	}
	return wire.NewClient(config, options)
}
