package view

import (
	"context"
	"errors"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/tekqueue/tekqueue/internal/slim"
)

// A snapshot answers a Reader's questions from lists that were read once. Unlike
// a cache, it fails at once where its user lacks a permission.
type snapshot map[snapshotKey][]runtime.Object

type snapshotKey struct {
	// kind is the type of an object for a lookup by name, and of its list for one by index.
	kind           reflect.Type
	namespace, key string
}

// Snapshot reads the managed runs in a namespace, or in all of them, and what belongs to them.
func Snapshot(ctx context.Context, live client.Reader, namespace string) (Reader, []slim.PipelineRun, error) {
	s, runs, ofRuns := snapshot{}, &slim.PipelineRunList{}, client.MatchingLabelsSelector{Selector: PodSelector}
	err := errors.Join(
		s.add(ctx, live, runs, client.InNamespace(namespace), client.HasLabels{kueueconstants.QueueLabel}),
		s.add(ctx, live, &kueue.WorkloadList{}, client.InNamespace(namespace)),
		s.add(ctx, live, &slim.TaskRunList{}, client.InNamespace(namespace), ofRuns),
		s.add(ctx, live, &corev1.PodList{}, client.InNamespace(namespace), ofRuns))
	return Reader{s}, runs.Items, err
}

func (s snapshot) add(ctx context.Context, live client.Reader, list client.ObjectList, options ...client.ListOption) error {
	if err := live.List(ctx, list, options...); err != nil {
		return err
	}
	return meta.EachListItem(list, func(item runtime.Object) error {
		object := item.(client.Object)
		_, err := trim(object)
		s[snapshotKey{reflect.TypeOf(object), object.GetNamespace(), object.GetName()}] = []runtime.Object{object}
		for _, key := range indexKeys(object) {
			indexed := snapshotKey{reflect.TypeOf(list), object.GetNamespace(), key}
			s[indexed] = append(s[indexed], object)
		}
		return err
	})
}

func (s snapshot) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	found := s[snapshotKey{reflect.TypeOf(into), key.Namespace, key.Name}]
	if found == nil {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(found[0]).Elem())
	return nil
}

func (s snapshot) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	asked := (&client.ListOptions{}).ApplyOptions(options)
	key, _ := asked.FieldSelector.RequiresExactMatch(belongsTo)
	return meta.SetList(into, s[snapshotKey{reflect.TypeOf(into), asked.Namespace, key}])
}
