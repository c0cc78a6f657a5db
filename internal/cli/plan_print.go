package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/tekqueue/tekqueue/internal/plan"
)

func printTable(out io.Writer, r report) error {
	w, row := newTable(out)
	row("Run " + r.name)
	row()
	row("PODSET", "REQUESTS", "SHARES", "NODES")
	for _, set := range r.PodSets {
		row(set.Name, set.Total.String(), fmt.Sprint(set.Count), cmp.Or(set.Needs.String(), "any"))
	}
	if slices.ContainsFunc(r.PodSets, func(set *plan.PodSet) bool { return len(set.Peak) > 0 }) {
		row()
		row("PODSET", "PEAK", "TASKS AT THE PEAK")
	}
	for _, set := range r.PodSets {
		for _, resource := range set.Peak.Names() {
			row(set.Name, plan.Amounts{resource: set.Peak[resource]}.String(), r.peakTasks(set, resource))
		}
	}
	row()
	for _, warning := range r.Warnings {
		row("Warning: " + warning)
	}
	for _, obstacle := range r.Obstacles {
		row("Never admitted: " + obstacle)
	}
	switch {
	case r.queue == "":
		row("No queue was given, so this assumes one that covers everything.")
	case len(r.Obstacles) == 0:
		row("ClusterQueue " + r.queue + " can admit this run.")
	}
	row()
	return w.Flush()
}

func (r report) peakTasks(set *plan.PodSet, resource corev1.ResourceName) string {
	var parts []string
	for _, index := range set.PeakTasks[resource] {
		task, cells, largest := &r.Tasks[index], 0, plan.Amounts{}
		for _, group := range task.Groups {
			if group.PodSet == set.Name {
				cells += group.Count
				largest.Raise(group.Requests)
			}
		}
		size := largest.List()[resource]
		if cells > 1 {
			parts = append(parts, fmt.Sprintf("%s (%d x %s)", task.Name, cells, &size))
		} else {
			parts = append(parts, fmt.Sprintf("%s (%s)", task.Name, &size))
		}
	}
	return strings.Join(parts, ", ")
}

type jsonPlan struct {
	Name     string       `json:"name"`
	PodSets  []jsonPodSet `json:"podSets"`
	Tasks    []jsonCell   `json:"tasks"`
	Warnings []string     `json:"warnings"`
	// These are left out when no queue is known.
	Queue      string `json:"queue,omitempty"`
	Admissible *bool  `json:"admissible,omitempty"`
}

type jsonPodSet struct {
	Name         string            `json:"name"`
	NodeSelector map[string]string `json:"nodeSelector"`
	Requests     json.RawMessage   `json:"requests"`
}

type jsonCell struct {
	Name     string          `json:"name"`
	PodSet   string          `json:"podSet"`
	Requests json.RawMessage `json:"requests"`
}

func printJSON(out io.Writer, r report) error {
	// Quantities always marshal, and once for a group is far cheaper than once for each cell.
	requests := func(amounts plan.Amounts) json.RawMessage {
		text, _ := json.Marshal(amounts.List())
		return text
	}
	doc := jsonPlan{Name: r.name, Tasks: []jsonCell{}, Warnings: append(append([]string{}, r.Warnings...), r.Obstacles...), Queue: r.queue}
	if r.queue != "" {
		doc.Admissible = new(len(r.Obstacles) == 0)
	}
	for _, set := range r.PodSets {
		selector := map[string]string{}
		maps.Copy(selector, set.Needs.Selector)
		doc.PodSets = append(doc.PodSets, jsonPodSet{set.Name, selector, requests(set.Total)})
	}
	for _, task := range r.Tasks {
		for _, group := range task.Groups {
			doc.Tasks = append(doc.Tasks, slices.Repeat([]jsonCell{{task.Name, group.PodSet, requests(group.Requests)}}, group.Count)...)
		}
	}
	return json.NewEncoder(out).Encode(doc)
}

// fills are light enough for black text.
var fills = []string{"#a6cee3", "#b2df8a", "#fdbf6f", "#cab2d6", "#fb9a99", "#ffff99", "#8dd3c7", "#fccde5", "#d9d9d9"}

// printMermaid draws a box for each task, with a node in it for each PodSet that it uses.
func printMermaid(out io.Writer, r report) error {
	w := bufio.NewWriter(out)
	fmt.Fprintf(w, "flowchart LR\n  %%%% %s\n", mermaidText(r.name))
	classes := map[string]int{}
	for i, set := range r.PodSets {
		classes[set.Name] = i
		fmt.Fprintf(w, "  classDef set%d fill:%s,color:#000\n", i, fills[i%len(fills)])
	}
	for i, task := range r.Tasks {
		cells := make([]int, len(r.PodSets))
		for _, group := range task.Groups {
			cells[classes[group.PodSet]] += group.Count
		}
		var nodes []string
		for class, count := range cells {
			if label := mermaidText(r.PodSets[class].Name); count == 1 {
				nodes = append(nodes, fmt.Sprintf(`%s"]:::set%d`, label, class))
			} else if count > 1 {
				nodes = append(nodes, fmt.Sprintf(`%d x %s"]:::set%d`, count, label, class))
			}
		}
		switch name := mermaidText(task.Name); len(nodes) {
		case 0:
			fmt.Fprintf(w, "  t%d([\"%s\"])\n", i, name)
		case 1:
			fmt.Fprintf(w, "  t%d[\"%s<br>%s\n", i, name, nodes[0])
		default:
			fmt.Fprintf(w, "  subgraph t%d[\"%s\"]\n", i, name)
			for j, node := range nodes {
				fmt.Fprintf(w, "    t%d_%d[\"%s\n", i, j, node)
			}
			fmt.Fprintln(w, "  end")
		}
	}
	for i, task := range r.Tasks {
		for _, before := range task.After {
			fmt.Fprintf(w, "  t%d --> t%d\n", before, i)
		}
	}
	for _, warning := range slices.Concat(r.Warnings, r.Obstacles) {
		fmt.Fprintf(w, "  %%%% Warning: %s\n", printable(strings.ReplaceAll(warning, "%", "")))
	}
	return w.Flush()
}

// mermaidText writes all but plain characters as entities, so that a name cannot add to the diagram.
func mermaidText(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("-./ ", r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return b.String()
}
