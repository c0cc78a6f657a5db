package wire

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (c quickClient) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	e := c.endpointOf(object)
	if e == nil {
		return c.WithWatch.Create(ctx, object, options...)
	}
	object.GetObjectKind().SetGroupVersionKind(e.kind)
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	request := e.aim(c.rest.Post(), object.GetNamespace(), (&client.CreateOptions{}).ApplyOptions(options).AsCreateOptions())
	return answer(ctx, request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body), object)
}

func (c quickClient) Status() client.SubResourceWriter { return statusWriter{c.WithWatch.Status(), c} }

type statusWriter struct {
	client.SubResourceWriter
	c quickClient
}

func (w statusWriter) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.SubResourcePatchOption) error {
	e := w.c.endpointOf(object)
	if e == nil {
		return w.SubResourceWriter.Patch(ctx, object, patch, options...)
	}
	body, err := patch.Data(object)
	if err != nil {
		return err
	}
	request := e.aim(w.c.rest.Patch(patch.Type()), object.GetNamespace(), (&client.SubResourcePatchOptions{}).ApplyOptions(options).AsPatchOptions())
	return answer(ctx, request.Name(object.GetName()).SubResource("status").Body(body), object)
}
