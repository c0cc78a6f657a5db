package intake

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	tektonv1beta1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/api/resource"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/quantity"
	"github.com/tekqueue/tekqueue/internal/rules"
)

// evaluate shows the rules the run as tekton-kueue would: as v1, pending, with
// its default queue and with Tekton's built-in defaults. None of that is stored.
func evaluate(compiled rules.Rules, s Submission, patch *Patch) ([]rules.Change, error) {
	if compiled.Empty() {
		return nil, nil
	}
	typed, err := asV1(s)
	if err != nil {
		return nil, err
	}
	typed.Labels, typed.Annotations = patch.labels.now, patch.annotations.now
	typed.Spec.Status, typed.Spec.ManagedBy = pending, cmp.Or(patch.managedBy, typed.Spec.ManagedBy)
	typed.Namespace = cmp.Or(typed.Namespace, s.Namespace)
	typed.Spec.SetDefaults(context.Background())
	input := rules.Input{Namespace: typed.Namespace, Labels: typed.Labels}
	data, err := json.Marshal(typed)
	if err := cmp.Or(err, json.Unmarshal(data, &input.Run)); err != nil {
		return nil, err
	}
	return compiled.Evaluate(input)
}

func asV1(s Submission) (*tektonv1.PipelineRun, error) {
	if err := quantity.CheckJSON(s.JSON); err != nil {
		return nil, err
	}
	var typed tektonv1.PipelineRun
	if !strings.HasSuffix(s.APIVersion, "v1beta1") {
		return &typed, json.Unmarshal(s.JSON, &typed)
	}
	var beta tektonv1beta1.PipelineRun
	if err := json.Unmarshal(s.JSON, &beta); err != nil {
		return nil, err
	}
	return &typed, beta.ConvertTo(context.Background(), &typed)
}

// applyChanges also records what the rules added, for takeBackAdded.
func (p *Patch) applyChanges(changes []rules.Change) error {
	added := map[string]string{}
	for _, change := range changes {
		switch change.Kind {
		case rules.SetLabel:
			p.labels.set(change.Key, change.Text)
		case rules.SetAnnotation:
			p.annotations.set(change.Key, change.Text)
		case rules.AddResource:
			total, err := sum(p.annotations.now[change.Key], change.Text)
			if err != nil {
				return fmt.Errorf("metadata.annotations[%s]: %w", change.Key, err)
			}
			p.annotations.set(change.Key, total)
			name := strings.TrimPrefix(change.Key, v1alpha1.RequestsAnnotationPrefix)
			added[name], _ = sum(added[name], change.Text)
		case rules.SetManagedBy:
			p.managedBy = &change.Text
		case rules.UseMultiKueue:
			if p.managedBy = new(kueue.MultiKueueControllerName); change.Key != "" {
				p.labels.set(change.Key, change.Text)
			}
		}
	}
	p.restoreState(&run{})
	if len(added) > 0 {
		text, err := json.Marshal(added)
		p.annotations.set(v1alpha1.AddedRequestsAnnotation, string(text))
		return err
	}
	return nil
}

func sum(texts ...string) (string, error) {
	var total resource.Quantity
	for _, text := range texts {
		amount, valid := quantity.Parse(cmp.Or(strings.TrimSpace(text), "0"))
		if !valid {
			return "", fmt.Errorf("%q is not a quantity of zero or more", text)
		}
		total.Add(amount)
	}
	// Counts stay plain numbers, where a quantity would print 1000 as 1k.
	if whole, isWhole := total.AsInt64(); isWhole && total.Format == resource.DecimalSI && whole < 1_000_000 {
		return fmt.Sprint(whole), nil
	}
	return total.String(), nil
}

// takeBackAdded undoes the rules' additions on a run that copies an earlier
// one, so that it is not charged for them twice. Forging the record can lower
// only what the author declared, since the rules add theirs afterwards.
func (p *Patch) takeBackAdded() {
	var added map[string]string
	// A record that cannot be read takes nothing back.
	_ = json.Unmarshal([]byte(p.annotations.now[v1alpha1.AddedRequestsAnnotation]), &added)
	for name, text := range added {
		key := v1alpha1.RequestsAnnotationPrefix + name
		total, declared := quantity.Parse(p.annotations.now[key])
		part, valid := quantity.Parse(text)
		if !declared || !valid {
			continue
		}
		if total.Sub(part); total.Sign() > 0 {
			p.annotations.set(key, total.String())
		} else {
			p.annotations.remove(key)
		}
	}
}
