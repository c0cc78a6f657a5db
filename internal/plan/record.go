package plan

import (
	"encoding/json"
	"fmt"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/tekqueue/tekqueue/internal/dag"
	"github.com/tekqueue/tekqueue/internal/params"
	"github.com/tekqueue/tekqueue/internal/placement"
)

const (
	recordVersion = 1
	// maxRecordSize stays under the 256 KiB that Kubernetes allows for annotations.
	maxRecordSize = 250 << 10
)

// A Record is the part of a plan that is stored with the Workload. The gate
// works from it alone, so later edits to a Pipeline change nothing.
type Record struct {
	Version int `json:"version"`
	// Queue is the fingerprint of the queue that the plan was cut for.
	Queue string `json:"queue,omitempty"`
	// Unmetered means that pods are placed but not counted, as under declared sizing.
	Unmetered bool `json:"unmetered,omitempty"`
	// MayWait means that a task can be ready and yet unable to start.
	MayWait bool `json:"mayWait,omitempty"`
	// Provisional means that the nodes for some task depend on a result.
	Provisional bool `json:"provisional,omitempty"`
	// Pinned means that the PodSets ask for the flavors that the run had before.
	Pinned bool `json:"pinned,omitempty"`
	// Uncounted lists the resources that the queue does not cover.
	Uncounted []corev1.ResourceName `json:"uncounted,omitempty"`
	// Floors holds, by PodSet, the declared amounts that are kept until the run ends.
	Floors map[string]Amounts `json:"floors,omitempty"`
	// CountsPods means that the queue has a pods quota, which charges one pod for each share.
	CountsPods bool   `json:"countsPods,omitempty"`
	Tasks      []Task `json:"tasks,omitempty"`
}

// A Task is a pipeline task. One in a child pipeline is named parent/child.
type Task struct {
	Name    string `json:"name"`
	After   []int  `json:"after,omitempty"`
	Finally bool   `json:"finally,omitempty"`
	// Open means that results decide how many cells there are.
	Open bool `json:"open,omitempty"`
	// Keys are the params whose values say which group a cell is in.
	Keys   []string `json:"keys,omitempty"`
	Groups []Group  `json:"groups,omitempty"`
}

// A Group is the cells of one task that run on the same nodes.
type Group struct {
	Values   []string `json:"values,omitempty"`
	Count    int      `json:"count"`
	PodSet   string   `json:"podSet"`
	Arch     string   `json:"arch,omitempty"`
	Requests Amounts  `json:"requests,omitempty"`
	// Shared is the selector of all the cells that it shares a node with, beyond Arch.
	Shared map[string]string `json:"shared,omitempty"`
	// Volumes includes those that its affinity assistant holds.
	Volumes []Volume `json:"volumes,omitempty"`
	// Detached cells are freed from an affinity assistant that serves other nodes.
	Detached bool `json:"detached,omitempty"`
}

// Selector is what the gate adds to the group's pods, besides their flavor's labels.
func (g *Group) Selector() map[string]string {
	if g.Arch == "" {
		return g.Shared
	}
	return placement.MergeLabels(g.Shared, map[string]string{corev1.LabelArchStable: g.Arch})
}

// A Volume is a task's use of something that not every pod can have at once.
type Volume struct {
	Name    string  `json:"name"`
	Sharing Sharing `json:"sharing"`
}

// Sharing says who else may use a Volume meanwhile.
type Sharing string

// The kinds of sharing.
const (
	ShareNode    Sharing = "node"
	ShareReaders Sharing = "readers"
	ShareNobody  Sharing = "nobody"
)

// GroupOf finds the group of the cell that has these params. It is nil for a
// cell that the plan did not foresee.
func (t *Task) GroupOf(cell tektonv1.Params) *Group {
	values := keyValues(t.Keys, cell)
	for i := range t.Groups {
		if slices.Equal(t.Groups[i].Values, values) {
			return &t.Groups[i]
		}
	}
	return nil
}

func keyValues(keys []string, cell tektonv1.Params) []string {
	values := make([]string, len(keys))
	for _, param := range cell {
		if i := slices.Index(keys, param.Name); i >= 0 {
			values[i] = params.Text(param.Value)
		}
	}
	return values
}

// Graph is the order among the tasks.
func (r *Record) Graph() dag.Graph {
	graph := make(dag.Graph, len(r.Tasks))
	for i := range r.Tasks {
		graph[i] = r.Tasks[i].After
	}
	return graph
}

// A Load is what each task's cells use together, by the task's index.
type Load map[int]Amounts

// Add counts cells of one task.
func (l Load) Add(task int, requests Amounts, cells int) {
	if l[task] == nil {
		l[task] = Amounts{}
	}
	l[task].Add(requests, int64(cells))
}

// Peak returns, for each resource, the most that can be in use at one time,
// and the tasks that then use it.
func (l Load) Peak(graph dag.Graph) (Amounts, map[corev1.ResourceName][]int) {
	peak, tasks := Amounts{}, map[corev1.ResourceName][]int{}
	for _, amounts := range l {
		peak.Raise(amounts)
	}
	weights := make([]int64, len(graph))
	for name := range peak {
		for task, amounts := range l {
			weights[task] = amounts[name]
		}
		peak[name], tasks[name] = graph.Peak(weights)
	}
	return peak, tasks
}

// Encode gives the record's stored form.
func (r *Record) Encode() (string, error) {
	text, err := json.Marshal(r)
	if err == nil && len(text) > maxRecordSize {
		err = fmt.Errorf("the plan takes %d KiB and a Workload holds %d KiB: split the pipeline", len(text)>>10, maxRecordSize>>10)
	}
	return string(text), err
}

// DecodeRecord reads a stored record.
func DecodeRecord(text string) (*Record, error) {
	var r Record
	if err := jsonv2.Unmarshal([]byte(text), &r); err != nil {
		return nil, fmt.Errorf("reading the stored plan: %w", err)
	}
	if r.Version != recordVersion {
		return nil, fmt.Errorf("the stored plan has format %d, and this release reads format %d", r.Version, recordVersion)
	}
	for _, task := range r.Tasks {
		if slices.ContainsFunc(task.After, func(i int) bool { return i < 0 || i >= len(r.Tasks) }) {
			return nil, fmt.Errorf("in the stored plan, task %q follows a task that does not exist", task.Name)
		}
	}
	return &r, nil
}
