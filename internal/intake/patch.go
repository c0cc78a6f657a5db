package intake

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	applier "github.com/evanphx/json-patch/v5"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"gomodules.xyz/jsonpatch/v2"
)

// A Patch is the changes to one run.
type Patch struct {
	// Warnings tell the writer what was not taken as written.
	Warnings []string

	labels, annotations  stringMap
	status, statusBefore tektonv1.PipelineRunSpecStatus
	managedBy            *string
	further              []jsonpatch.Operation
}

func newPatch(r *run) *Patch {
	return &Patch{
		labels:      newStringMap("/metadata/labels", r.Metadata.Labels),
		annotations: newStringMap("/metadata/annotations", r.Metadata.Annotations),
		status:      r.Spec.Status, statusBefore: r.Spec.Status,
	}
}

// Operations returns the changes as a JSON patch.
func (p *Patch) Operations() []jsonpatch.Operation {
	operations := slices.Concat(p.labels.operations(), p.annotations.operations(), p.further)
	if p.status != p.statusBefore {
		operations = append(operations, jsonpatch.NewOperation("add", "/spec/status", p.status))
	}
	if p.managedBy != nil {
		operations = append(operations, jsonpatch.NewOperation("add", "/spec/managedBy", *p.managedBy))
	}
	return operations
}

// Apply returns the run as the API server would have it after the patch.
func (p *Patch) Apply(run []byte) ([]byte, error) { return apply(p.Operations(), run) }

func apply(operations []jsonpatch.Operation, run []byte) ([]byte, error) {
	if len(operations) == 0 {
		return run, nil
	}
	text, err := json.Marshal(operations)
	if err != nil {
		return nil, err
	}
	patch, err := applier.DecodePatch(text)
	if err != nil {
		return nil, err
	}
	return patch.Apply(run)
}

// stringMap is labels or annotations, as they were and as they are to be.
type stringMap struct {
	path        string
	before, now map[string]string
}

func newStringMap(path string, entries map[string]string) stringMap {
	m := stringMap{path, entries, make(map[string]string, len(entries))}
	maps.Copy(m.now, entries)
	return m
}

func (m stringMap) set(key, value string) { m.now[key] = value }
func (m stringMap) remove(key string)     { delete(m.now, key) }

func (m stringMap) copyFrom(source map[string]string, key string) {
	m.remove(key)
	if value, found := source[key]; found {
		m.set(key, value)
	}
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

func (m stringMap) operations() []jsonpatch.Operation {
	if m.before == nil && len(m.now) > 0 {
		return []jsonpatch.Operation{jsonpatch.NewOperation("add", m.path, m.now)}
	}
	var operations []jsonpatch.Operation
	for key := range m.before {
		if _, kept := m.now[key]; !kept {
			operations = append(operations, jsonpatch.NewOperation("remove", m.path+"/"+pointerEscaper.Replace(key), nil))
		}
	}
	for key, value := range m.now {
		if old, found := m.before[key]; !found || old != value {
			operations = append(operations, jsonpatch.NewOperation("add", m.path+"/"+pointerEscaper.Replace(key), value))
		}
	}
	return operations
}
