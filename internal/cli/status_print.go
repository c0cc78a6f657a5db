package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/yaml"

	"github.com/tekqueue/tekqueue/internal/plan"
	"github.com/tekqueue/tekqueue/internal/status"
)

func (f *statusFlags) print(out io.Writer, reports []status.Report) error {
	var data any = reports
	if f.run != "" {
		data = reports[0]
	}
	switch {
	case f.output == "json":
		return json.NewEncoder(out).Encode(data)
	case f.output == "yaml":
		text, err := yaml.Marshal(data)
		if err == nil {
			_, err = fmt.Fprintf(out, "---\n%s", text)
		}
		return err
	case f.run != "":
		return printRun(out, reports[0])
	case len(reports) == 0:
		_, err := fmt.Fprintln(out, "No runs are in a queue.")
		return err
	}
	w, row := newTable(out)
	add := func(cells ...string) {
		if !f.everywhere {
			cells = cells[1:]
		}
		if f.output != "wide" {
			cells = cells[:len(cells)-1]
		}
		row(cells...)
	}
	add("NAMESPACE", "NAME", "STATE", "QUEUE", "PRIORITY", "WAIT", "FLAVORS", "WHY")
	for _, r := range reports {
		add(r.Namespace, r.Name, string(r.State), r.Queue, fmt.Sprint(r.Priority), waited(r), cmp.Or(strings.Join(r.Flavors, ","), "-"), r.Reason)
	}
	return w.Flush()
}

func waited(r status.Report) string {
	return duration.HumanDuration(time.Duration(r.WaitSeconds) * time.Second)
}

func printRun(out io.Writer, r status.Report) error {
	w, row := newTable(out)
	row(fmt.Sprintf("Run %s is %s (queue %s, priority %d, waited %s).", r.Name, r.State, r.Queue, r.Priority, waited(r)))
	row(strings.TrimSuffix(r.Reason, ".") + ".")
	if len(r.PodSets) > 0 {
		row()
		row("PODSET", "FLAVORS", "WANTED", "RESERVED", "IN USE", "RETURNED")
	}
	show := func(list corev1.ResourceList) string {
		if amounts := plan.AmountsOf(list); len(amounts) > 0 {
			return amounts.String()
		}
		return "-"
	}
	for _, podSet := range r.PodSets {
		var flavors []string
		for _, flavor := range slices.Compact(slices.Sorted(maps.Values(podSet.Flavors))) {
			flavors = append(flavors, string(flavor))
		}
		row(podSet.Name, cmp.Or(strings.Join(flavors, ","), "-"), show(podSet.Wanted), show(podSet.Reserved), show(podSet.InUse), show(podSet.Returned))
	}
	return w.Flush()
}
