package intake

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	"gomodules.xyz/jsonpatch/v2"
	kjson "sigs.k8s.io/json"

	"github.com/tekqueue/tekqueue/internal/placement"
	"github.com/tekqueue/tekqueue/internal/quantity"
)

// templated is where a run has pod templates. v1beta1 has other names for two of them.
type templated struct {
	Spec struct {
		PipelineSpec struct {
			Tasks   []inlineTask `json:"tasks"`
			Finally []inlineTask `json:"finally"`
		} `json:"pipelineSpec"`
		TaskRunTemplate struct {
			PodTemplate *pod.Template `json:"podTemplate"`
		} `json:"taskRunTemplate"`
		BetaPodTemplate *pod.Template `json:"podTemplate"`
		TaskRunSpecs    []struct {
			PipelineTaskName string          `json:"pipelineTaskName"`
			PodTemplate      json.RawMessage `json:"podTemplate"`
			BetaPodTemplate  json.RawMessage `json:"taskPodTemplate"`
		} `json:"taskRunSpecs"`
	} `json:"spec"`
}

type inlineTask struct {
	Name     string `json:"name"`
	TaskSpec struct {
		PodTemplate json.RawMessage `json:"podTemplate"`
	} `json:"taskSpec"`
}

// MoveInlineTemplates returns the run with each taskSpec.podTemplate moved to taskRunSpecs.
func MoveInlineTemplates(apiVersion string, run []byte) ([]byte, error) {
	moves, err := inlineTemplateMoves(apiVersion, run)
	if err != nil {
		return nil, err
	}
	return apply(moves, run)
}

// inlineTemplateMoves puts a podTemplate that Tekton would refuse where Tekton accepts it.
func inlineTemplateMoves(apiVersion string, data []byte) ([]jsonpatch.Operation, error) {
	if !bytes.Contains(data, []byte(`"podTemplate"`)) {
		return nil, nil
	}
	if err := quantity.CheckJSON(data); err != nil {
		return nil, err
	}
	var r templated
	if err := kjson.UnmarshalCaseSensitivePreserveInts(data, &r); err != nil {
		return nil, err
	}
	field, runTemplate := "podTemplate", cmp.Or(r.Spec.TaskRunTemplate.PodTemplate, r.Spec.BetaPodTemplate)
	if strings.HasSuffix(apiVersion, "v1beta1") {
		field = "taskPodTemplate"
	}
	entries := map[string]int{}
	for i, spec := range r.Spec.TaskRunSpecs {
		entries[spec.PipelineTaskName] = i
	}
	var moves []jsonpatch.Operation
	add := func(path string, value any) { moves = append(moves, jsonpatch.NewOperation("add", path, value)) }
	for _, list := range []struct {
		name  string
		tasks []inlineTask
	}{{"tasks", r.Spec.PipelineSpec.Tasks}, {"finally", r.Spec.PipelineSpec.Finally}} {
		for i, task := range list.tasks {
			if task.TaskSpec.PodTemplate == nil {
				continue
			}
			inline, err := strictTemplate(task.TaskSpec.PodTemplate)
			if err != nil {
				return nil, fmt.Errorf("spec.pipelineSpec.%s[%d].taskSpec.podTemplate: %w", list.name, i, err)
			}
			if moves == nil && r.Spec.TaskRunSpecs == nil {
				add("/spec/taskRunSpecs", []struct{}{})
			}
			moves = append(moves, jsonpatch.NewOperation("remove", fmt.Sprintf("/spec/pipelineSpec/%s/%d/taskSpec/podTemplate", list.name, i), nil))
			template := extend(runTemplate, inline)
			entry, exists := entries[task.Name]
			if !exists {
				add("/spec/taskRunSpecs/-", map[string]any{"pipelineTaskName": task.Name, field: template})
				continue
			}
			spec := r.Spec.TaskRunSpecs[entry]
			own, err := strictTemplate(append(spec.PodTemplate, spec.BetaPodTemplate...))
			if err != nil {
				return nil, fmt.Errorf("spec.taskRunSpecs[%d].%s: %w", entry, field, err)
			}
			add(fmt.Sprintf("/spec/taskRunSpecs/%d/%s", entry, field), pod.MergePodTemplateWithDefault(extend(template, own), template))
		}
	}
	return moves, nil
}

func strictTemplate(data []byte) (*pod.Template, error) {
	template := &pod.Template{}
	if len(data) == 0 {
		return template, nil
	}
	unknown, err := kjson.UnmarshalStrict(data, template)
	return template, errors.Join(append(unknown, err)...)
}

// extend adds base's selector and tolerations to those that over sets, because
// Tekton would let over's replace them whole. It inherits the other fields itself.
func extend(base, over *pod.Template) *pod.Template {
	if base != nil && over.NodeSelector != nil {
		over.NodeSelector = placement.MergeLabels(base.NodeSelector, over.NodeSelector)
	}
	if base != nil && over.Tolerations != nil {
		over.Tolerations = placement.MergeTolerations(base.Tolerations, over.Tolerations)
	}
	return over
}
