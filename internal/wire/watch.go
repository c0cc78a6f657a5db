package wire

import (
	"context"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (c quickClient) Watch(ctx context.Context, list client.ObjectList, options ...client.ListOption) (watch.Interface, error) {
	e := c.endpointOf(list)
	if e == nil {
		return c.WithWatch.Watch(ctx, list, options...)
	}
	empty, err := c.Scheme().New(e.kind)
	if err != nil {
		return nil, err
	}
	asked := (&client.ListOptions{}).ApplyOptions(options)
	query := asked.AsListOptions()
	query.Watch = true
	body, err := e.aim(c.rest.Get(), asked.Namespace, query).Stream(ctx)
	if err != nil {
		return nil, err
	}
	return watch.NewStreamWatcher(
		&events{body: body, stream: jsontext.NewDecoder(body, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)), empty: empty},
		apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")), nil
}

// events decodes one watch.
type events struct {
	body   io.Closer
	stream *jsontext.Decoder
	empty  runtime.Object
	// latest is kept for its buffer.
	latest struct {
		Type   watch.EventType `json:"type"`
		Object jsontext.Value  `json:"object"`
	}
}

func (e *events) Close() { _ = e.body.Close() }

func (e *events) Decode() (watch.EventType, runtime.Object, error) {
	if err := json.UnmarshalDecode(e.stream, &e.latest); err != nil {
		// The stream has ended or was cut. The informer goes on from its last event, and needs no new list.
		return "", nil, io.EOF
	}
	object := e.empty.DeepCopyObject()
	if e.latest.Type == watch.Error {
		object = &metav1.Status{}
	}
	return e.latest.Type, object, Unmarshal(e.latest.Object, object)
}
