package builder

import (
	"context"

	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/plan"
	"github.com/tekqueue/tekqueue/internal/resolve"
)

// Plan plans the run with default settings, for a queue that may be nil.
func (r *RunBuilder) Plan(queue *QueueBuilder, adjust ...func(*plan.Input)) (*plan.Plan, error) {
	input := plan.Input{Run: r.PipelineRun, Config: v1alpha1.DefaultConfiguration()}
	if queue != nil {
		input.Queue = plan.QueueObjects{ClusterQueues: []kueue.ClusterQueue{*queue.ClusterQueue}, Flavors: Flavors()}.Queue(queue.Name)
	}
	for _, change := range adjust {
		if change != nil {
			change(&input)
		}
	}
	var err error
	input.Pipeline, err = resolve.Pipeline(context.Background(), resolve.Files{Objects: &resolve.Objects{}}, r.PipelineRun, resolve.Started{Progress: input.Progress})
	if err != nil {
		return nil, err
	}
	return plan.Build(input)
}
