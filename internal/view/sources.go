package view

import (
	"context"
	"reflect"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/slim"
)

// pageSize bounds how many untrimmed objects are in memory at once.
const pageSize = 250

// PodSelector picks the pods and TaskRuns of queued runs.
var PodSelector = having(kueueconstants.QueueLabel, pipeline.PipelineRunLabelKey)

func having(keys ...string) labels.Selector {
	selector, err := labels.Parse(strings.Join(keys, ","))
	utilruntime.Must(err)
	return selector
}

// A source is one of the kinds that a run's view is made of.
type source struct {
	object   client.Object
	list     client.ObjectList
	selector labels.Selector
}

var (
	runSource      = &source{&slim.PipelineRun{}, &slim.PipelineRunList{}, having(kueueconstants.QueueLabel)}
	workloadSource = &source{&kueue.Workload{}, &kueue.WorkloadList{}, labels.Everything()}
	taskRunSource  = &source{&slim.TaskRun{}, &slim.TaskRunList{}, PodSelector}
	podSource      = &source{&corev1.Pod{}, &corev1.PodList{}, PodSelector}

	sources = []*source{
		runSource, workloadSource, taskRunSource, podSource,
		{&slim.ResolutionRequest{}, &slim.ResolutionRequestList{}, having(v1alpha1.ManagedLabel)},
	}
)

// Kinds are those that a run's view is made of.
func Kinds() (kinds []client.Object) {
	for _, s := range sources {
		kinds = append(kinds, s.object)
	}
	return kinds
}

// sourceOf is nil for any other kind.
func sourceOf(object runtime.Object) *source {
	for _, s := range sources {
		if reflect.TypeOf(s.object) == reflect.TypeOf(object) {
			return s
		}
	}
	return nil
}

func (s *source) newList() client.ObjectList { return s.list.DeepCopyObject().(client.ObjectList) }

// read hands over each object that the source and the options both select, trimmed. It returns the list's resource version.
func (s *source) read(ctx context.Context, live client.Reader, options client.ListOptions, take func(client.Object)) (version string, err error) {
	selector := s.selector
	if options.LabelSelector != nil {
		further, _ := options.LabelSelector.Requirements()
		selector = selector.Add(further...)
	}
	for options.LabelSelector, options.Limit = selector, pageSize; ; {
		page := s.newList()
		if err := live.List(ctx, page, &options); err != nil {
			return "", err
		}
		// Each object gets memory of its own, so that one does not keep its whole page.
		err := meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			_, err := trim(item)
			take(item.(client.Object))
			return err
		})
		if options.Continue = page.GetContinue(); err != nil || options.Continue == "" {
			return page.GetResourceVersion(), err
		}
	}
}
