package controller

import (
	"context"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/kueue/pkg/podset"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/placement"
	"github.com/tekqueue/tekqueue/internal/plan"
	"github.com/tekqueue/tekqueue/internal/slim"
	"github.com/tekqueue/tekqueue/internal/view"
)

// RunWithPodSetsInfo starts or resumes the run on the assigned flavors. The framework sends it as one patch.
func (j *job) RunWithPodSetsInfo(ctx context.Context, _ client.Client, infos []podset.PodSetInfo) error {
	placed := j.placementFor(infos)
	if j.Placement != nil {
		placed.Original = j.Placement.Original
	}
	// A run that began under tekton-kueue has pods, and perhaps a volume, wherever they happened to land.
	if (j.Placement == nil && j.Status.StartTime != nil && j.State.Record.Unmetered) || (j.Placement != nil && j.Placement.Adopted) {
		placed.Adopt()
	}
	if j.IsPending() {
		user := j.Spec.TaskRunTemplate.PodTemplate
		started := j.DeepCopy()
		started.Spec.Status = ""
		// A template is for good, so none is written while some task's nodes are still unknown.
		if template, changed := placed.Template(user); changed && !j.State.Record.Provisional && !j.OnHub() {
			started.Spec.TaskRunTemplate.PodTemplate = template
			accepted, err := j.templates.accepted(ctx, j.client, j.PipelineRun, started)
			if err != nil {
				return err
			}
			if accepted {
				placed.Remember(user)
				j.Spec.TaskRunTemplate.PodTemplate = template
			}
		}
		j.Spec.Status = ""
	}
	metav1.SetMetaDataLabel(&j.ObjectMeta, v1alpha1.ManagedLabel, "true")
	if j.State.Record.MayWait {
		metav1.SetMetaDataLabel(&j.ObjectMeta, v1alpha1.HoldLabel, "true")
	}
	metav1.SetMetaDataAnnotation(&j.ObjectMeta, v1alpha1.PlacementAnnotation, placed.Encode())
	delete(j.Annotations, v1alpha1.PausedAnnotation)
	return nil
}

func (j *job) placementFor(infos []podset.PodSetInfo) *placement.Placement {
	podSets := make([]placement.PodSet, len(infos))
	for i, info := range infos {
		podSets[i] = placement.PodSet{
			Name: string(info.Name), Flavors: view.FlavorsOf(j.Workload.Status.Admission.PodSetAssignments[i]),
			NodeSelector: info.NodeSelector, Tolerations: placement.MergeTolerations(nil, info.Tolerations),
			Labels: info.Labels, Annotations: info.Annotations,
		}
	}
	return placement.New(j.AdmissionID(), podSets, plan.RunPodSet, func(name string, labels map[string]string) bool {
		i := slices.IndexFunc(j.Workload.Spec.PodSets, func(podSet kueue.PodSet) bool { return string(podSet.Name) == name })
		spec := &j.Workload.Spec.PodSets[i].Template.Spec
		return placement.Allows(spec.NodeSelector, placement.RequiredTerms(spec.Affinity), labels)
	})
}

// probeAgainAfter is how soon an admin's change to Tekton's webhook is noticed.
const probeAgainAfter = 10 * time.Second

// templateProbe remembers whether the cluster lets a pending run's pod template
// be written. Stock Tekton does not.
type templateProbe struct {
	mu      sync.Mutex
	accepts bool
	refused time.Time
}

func (p *templateProbe) accepted(ctx context.Context, c client.Client, before, after *slim.PipelineRun) (bool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.accepts || time.Since(p.refused) < probeAgainAfter {
		return p.accepts, nil
	}
	err := c.Patch(ctx, after.DeepCopy(), client.MergeFrom(before), client.DryRunAll)
	if isRefusal(err) {
		p.refused = time.Now()
		return false, nil
	}
	p.accepts = err == nil
	return p.accepts, err
}

// forget is for when a write that was expected to pass is refused.
func (p *templateProbe) forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.accepts = false
}
