// Package wire decodes custom resources with fewer passes over their JSON.
// client-go scans a watch event about ten times, and a run is tens of kilobytes.
package wire

import (
	"cmp"
	"context"
	"reflect"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Kubernetes' types are written for encoding/json, less its blindness to case.
var asKubernetes = json.JoinOptions(jsonv1.DefaultOptionsV1(), json.MatchCaseInsensitiveNames(false))

// Unmarshal decodes one of Kubernetes' types.
func Unmarshal(data []byte, into any) error { return json.Unmarshal(data, into, asKubernetes) }

type quickClient struct {
	client.WithWatch
	rest rest.Interface
	// endpoints is by kind. Asking the mapper each time costs as much as decoding a small answer.
	endpoints *sync.Map
}

// NewClient returns an uncached client. Built-in kinds, which come as protobuf, and the rarer writes take the usual way.
func NewClient(config *rest.Config, options client.Options) (client.WithWatch, error) {
	usual, err := client.NewWithWatch(config, options)
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = clientgoscheme.Codecs.WithoutConversion()
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	raw, err := rest.UnversionedRESTClientFor(config)
	return quickClient{usual, raw, &sync.Map{}}, err
}

// An endpoint is where one custom kind is served.
type endpoint struct {
	kind       schema.GroupVersionKind
	resource   string
	namespaced bool
}

// endpointOf is nil for an object or a list that takes the usual way, which is also where an unknown kind gets its error.
func (c quickClient) endpointOf(object runtime.Object) *endpoint {
	switch object.(type) {
	case *metav1.PartialObjectMetadata, *metav1.PartialObjectMetadataList:
		return nil
	}
	kind, err := c.GroupVersionKindFor(object)
	if kind.Kind = strings.TrimSuffix(kind.Kind, "List"); err != nil || clientgoscheme.Scheme.Recognizes(kind) {
		return nil
	}
	if known, found := c.endpoints.Load(kind); found {
		return known.(*endpoint)
	}
	mapping, err := c.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return nil
	}
	e := &endpoint{kind, mapping.Resource.Resource, mapping.Scope.Name() == meta.RESTScopeNameNamespace}
	c.endpoints.Store(kind, e)
	return e
}

func (e *endpoint) aim(request *rest.Request, namespace string, options runtime.Object) *rest.Request {
	return request.AbsPath("apis", e.kind.Group, e.kind.Version).NamespaceIfScoped(namespace, e.namespaced).Resource(e.resource).
		SpecificallyVersionedParams(options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

func answer(ctx context.Context, request *rest.Request, into runtime.Object) error {
	body, err := request.Stream(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	reflect.ValueOf(into).Elem().SetZero()
	return json.UnmarshalRead(body, into, asKubernetes)
}

func (c quickClient) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	e := c.endpointOf(object)
	if e == nil {
		return c.WithWatch.Get(ctx, key, object, options...)
	}
	return answer(ctx, e.aim(c.rest.Get(), key.Namespace, (&client.GetOptions{}).ApplyOptions(options).AsGetOptions()).Name(key.Name), object)
}

func (c quickClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	e := c.endpointOf(list)
	if e == nil {
		return c.WithWatch.List(ctx, list, options...)
	}
	asked := (&client.ListOptions{}).ApplyOptions(options)
	return answer(ctx, e.aim(c.rest.Get(), asked.Namespace, asked.AsListOptions()), list)
}
