// Package intake decides how a PipelineRun is changed on its way into the
// cluster. It patches only the fields that it changes, so whatever else Tekton
// accepts or defaults is left to Tekton.
package intake

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/rules"
)

const pending = tektonv1.PipelineRunSpecStatusPending

// run is the part of a PipelineRun, v1 or v1beta1, that intake reads.
type run struct {
	Metadata struct {
		Labels          map[string]string       `json:"labels"`
		Annotations     map[string]string       `json:"annotations"`
		OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
	} `json:"metadata"`
	Spec *struct {
		Status tektonv1.PipelineRunSpecStatus `json:"status"`
	} `json:"spec"`
}

func decode(data []byte) (*run, error) {
	var r run
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, err
	}
	if r.Spec == nil {
		return nil, field.Required(field.NewPath("spec"), "")
	}
	return &r, nil
}

// Policy is the part of the configuration that intake follows.
type Policy struct {
	QueueName  string
	MultiKueue bool
	Rules      rules.Rules
}

// A Submission is a run that is being created.
type Submission struct {
	APIVersion, Namespace string
	JSON                  []byte
	// HasDefaultQueue says whether its namespace has a LocalQueue named default.
	HasDefaultQueue bool
}

// Create returns the changes to a new run. An error refuses the run.
func Create(policy Policy, s Submission) (*Patch, error) {
	r, err := decode(s.JSON)
	if err != nil {
		return nil, err
	}
	if r.isManagedChild() {
		return newPatch(r), nil
	}
	patch, err := r.applyPolicy(policy, s)
	if err != nil {
		return nil, err
	}
	queue := patch.labels.now[kueueconstants.QueueLabel]
	if queue == "" {
		return r.withoutState(), nil
	}
	if problems := validation.IsDNS1123Subdomain(queue); problems != nil {
		return nil, field.Invalid(field.NewPath("metadata", "labels").Key(kueueconstants.QueueLabel), queue, "not a LocalQueue's name: "+problems[0])
	}
	if _, errs := v1alpha1.ParseRunOptions(patch.annotations.now); len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	patch.labels.set(v1alpha1.ManagedLabel, "true")
	if r.Spec.Status == pending && r.Metadata.Labels[kueueconstants.QueueLabel] == "" {
		patch.annotations.set(v1alpha1.HeldAnnotation, "true")
	}
	patch.keepFromStarting()
	patch.further, err = inlineTemplateMoves(s.APIVersion, s.JSON)
	return patch, err
}

// withoutState drops what a re-run has copied from the run before.
func (r *run) withoutState() *Patch {
	patch := newPatch(r)
	patch.restoreState(&run{})
	return patch
}

// applyPolicy gives the run its queue, if it is to have one, and applies the rules.
func (r *run) applyPolicy(policy Policy, s Submission) (*Patch, error) {
	patch := newPatch(r)
	patch.takeBackAdded()
	patch.restoreState(&run{})
	queue := cmp.Or(r.Metadata.Labels[kueueconstants.QueueLabel], policy.QueueName)
	if queue == "" && s.HasDefaultQueue {
		queue = string(kueueconstants.DefaultLocalQueueName)
	}
	if queue != "" {
		patch.labels.set(kueueconstants.QueueLabel, queue)
	}
	if policy.MultiKueue {
		patch.managedBy = new(kueue.MultiKueueControllerName)
	}
	changes, err := evaluate(policy.Rules, s, patch)
	if err != nil {
		return nil, err
	}
	// A hub has applied its own rules to a run that it sends, and made the Workload. A worker's can only deny it.
	if PrebuiltWorkload(r.Metadata.Labels, r.Metadata.Annotations) != "" && r.Metadata.Labels[kueueconstants.QueueLabel] != "" {
		return r.withoutState(), nil
	}
	return patch, patch.applyChanges(changes)
}

// PrebuiltWorkload is the name of the Workload that MultiKueue made for a run, if it did.
func PrebuiltWorkload(labels, annotations map[string]string) string {
	return cmp.Or(annotations[kueueconstants.PrebuiltWorkloadAnnotation], labels[kueueconstants.PrebuiltWorkloadLabel])
}

// isManagedChild reports a run that its parent pays for. Claiming a parent gains
// nothing: the pods are gated, and start only within that parent's reservation.
func (r *run) isManagedChild() bool {
	_, managed := r.Metadata.Labels[v1alpha1.ManagedLabel]
	return managed && Parent(r.Metadata.OwnerReferences) != nil
}

// Parent returns the PipelineRun that controls an object, if one does.
func Parent(owners []metav1.OwnerReference) *metav1.OwnerReference {
	i := slices.IndexFunc(owners, func(o metav1.OwnerReference) bool {
		return o.Kind == "PipelineRun" && o.Controller != nil && *o.Controller
	})
	if i < 0 {
		return nil
	}
	return &owners[i]
}

// Update undoes what anyone but the controller may not change.
func Update(oldJSON, newJSON []byte) (*Patch, error) {
	old, err := decode(oldJSON)
	if err != nil {
		return nil, err
	}
	r, err := decode(newJSON)
	if err != nil {
		return nil, err
	}
	patch := newPatch(r)
	patch.restoreState(old)
	if old.Metadata.Labels[kueueconstants.QueueLabel] == "" {
		return patch, nil
	}
	// What rules charged is in these, and a run is planned from them more than once.
	for key := range old.Metadata.Annotations {
		if strings.HasPrefix(key, v1alpha1.RequestsAnnotationPrefix) {
			patch.annotations.copyFrom(old.Metadata.Annotations, key)
		}
	}
	// Naming a Workload at this point would shed the one that the rules sized.
	patch.annotations.copyFrom(old.Metadata.Annotations, kueueconstants.PrebuiltWorkloadAnnotation)
	patch.labels.copyFrom(old.Metadata.Labels, kueueconstants.PrebuiltWorkloadLabel)
	queued := old.Spec.Status == pending && old.Metadata.Annotations[v1alpha1.PlacementAnnotation] == ""
	if r.Metadata.Labels[kueueconstants.QueueLabel] == "" || !queued {
		patch.pinLabel(old, kueueconstants.QueueLabel)
	}
	if !queued {
		// Kueue would take a change to this for another job, and drop the reservation.
		patch.pinLabel(old, kueueconstants.MaxExecTimeSecondsLabel)
	}
	if old.Spec.Status == pending && r.Spec.Status != pending {
		patch.keepFromStarting()
		patch.annotations.remove(v1alpha1.HeldAnnotation)
		if r.Spec.Status == "" {
			patch.Warnings = append(patch.Warnings, "the run stays pending until Kueue admits it")
		}
	}
	return patch, nil
}

// keepFromStarting leaves only admission to start a run. Tekton answers a
// graceful stop by starting the run for its finally tasks.
func (p *Patch) keepFromStarting() {
	switch p.status {
	case "":
		p.status = pending
	case tektonv1.PipelineRunSpecStatusCancelledRunFinally, tektonv1.PipelineRunSpecStatusStoppedRunFinally:
		p.status = tektonv1.PipelineRunSpecStatusCancelled
	}
}

func (p *Patch) restoreState(from *run) {
	for _, key := range v1alpha1.StateLabels {
		p.labels.copyFrom(from.Metadata.Labels, key)
	}
	for _, key := range v1alpha1.StateAnnotations {
		p.annotations.copyFrom(from.Metadata.Annotations, key)
	}
}

func (p *Patch) pinLabel(old *run, key string) {
	if p.labels.now[key] != old.Metadata.Labels[key] {
		p.labels.copyFrom(old.Metadata.Labels, key)
		p.Warnings = append(p.Warnings, fmt.Sprintf("the label %s was left as it was: it cannot be removed, or changed once the run is admitted", key))
	}
}
