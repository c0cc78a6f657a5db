package view

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/tekqueue/tekqueue/internal/intake"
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

// namesInASelector keeps a request's URL short.
const namesInASelector = 200

// Snapshot reads the managed runs in a namespace, or in all of them, and what belongs to those that are
// under way. With a name, it reads only that run and the others that share its Workload.
func Snapshot(ctx context.Context, live client.Reader, key client.ObjectKey) (Reader, []*slim.PipelineRun, error) {
	t := &taker{snapshot: snapshot{}, live: live, namespace: key.Namespace}
	var err error
	if key.Name == "" {
		err = errors.Join(t.add(ctx, runSource, client.ListOptions{}), t.add(ctx, workloadSource, client.ListOptions{}))
	} else {
		err = t.addTree(ctx, key.Name)
	}
	reader := Reader{t.snapshot}
	var going []string
	for _, run := range t.runs {
		if run.Spec.Status != tektonv1.PipelineRunSpecStatusPending && reader.settledRoot(ctx, run) == nil {
			going = append(going, run.Name)
		}
	}
	return reader, t.runs, errors.Join(err,
		t.addLabelled(ctx, taskRunSource, pipeline.PipelineRunLabelKey, going), t.addLabelled(ctx, podSource, pipeline.PipelineRunLabelKey, going))
}

type taker struct {
	snapshot
	live      client.Reader
	namespace string
	runs      []*slim.PipelineRun
}

// addTree adds a run with its ancestors, all of their children, and the Workloads.
func (t *taker) addTree(ctx context.Context, name string) error {
	for before := 0; ; before = len(t.runs) {
		if err := t.add(ctx, runSource, client.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name)}); err != nil {
			return err
		}
		if len(t.runs) == before || intake.Parent(t.runs[before].OwnerReferences) == nil {
			break
		}
		name = intake.Parent(t.runs[before].OwnerReferences).Name
	}
	var uids []string
	for len(uids) < len(t.runs) {
		var parents []string
		for _, run := range t.runs[len(uids):] {
			parents, uids = append(parents, run.Name), append(uids, string(run.UID))
		}
		if err := t.addLabelled(ctx, runSource, pipeline.PipelineRunLabelKey, parents); err != nil {
			return err
		}
	}
	return t.addLabelled(ctx, workloadSource, kueueconstants.JobUIDLabel, uids)
}

func (t *taker) addLabelled(ctx context.Context, s *source, key string, values []string) error {
	for some := range slices.Chunk(values, namesInASelector) {
		among, err := labels.NewRequirement(key, selection.In, some)
		if err != nil {
			return err
		}
		if err := t.add(ctx, s, client.ListOptions{LabelSelector: labels.NewSelector().Add(*among)}); err != nil {
			return err
		}
	}
	return nil
}

func (t *taker) add(ctx context.Context, s *source, options client.ListOptions) error {
	options.Namespace = t.namespace
	_, err := s.read(ctx, t.live, options, func(object client.Object) {
		named := snapshotKey{reflect.TypeOf(object), object.GetNamespace(), object.GetName()}
		if t.snapshot[named] != nil {
			return
		}
		t.snapshot[named] = []runtime.Object{object}
		for _, key := range indexKeys(object) {
			indexed := snapshotKey{reflect.TypeOf(s.list), object.GetNamespace(), key}
			t.snapshot[indexed] = append(t.snapshot[indexed], object)
		}
		if run, isRun := object.(*slim.PipelineRun); isRun {
			t.runs = append(t.runs, run)
		}
	})
	return err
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
