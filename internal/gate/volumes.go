package gate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tekqueue/tekqueue/internal/placement"
	"github.com/tekqueue/tekqueue/internal/plan"
)

// A volumeKey keeps a claim's attachment apart from the turns that tasks take on it.
type volumeKey struct {
	name       string
	attachment bool
}

func keyOf(v plan.Volume) volumeKey { return volumeKey{v.Name, v.Sharing == plan.ShareNode} }

type holder struct {
	*entry
	sharing plan.Sharing
}

func (d *decider) occupy(e *entry) {
	d.occupants = append(d.occupants, e)
	if e.group != nil {
		for _, v := range e.group.Volumes {
			d.holders[keyOf(v)] = append(d.holders[keyOf(v)], holder{e, v.Sharing})
		}
	}
}

// queueFor keeps later cells from taking a waiting cell's turn.
func (d *decider) queueFor(e *entry) {
	for _, v := range e.group.Volumes {
		if key := keyOf(v); !key.attachment {
			d.holders[key] = append(d.holders[key], holder{e, v.Sharing})
		}
	}
}

// volumesFor returns the volume that a cell waits for, or else the node that one of them is on.
func (d *decider) volumesFor(e *entry, waiting *Pod) (node string, wait Cause) {
	for _, v := range e.group.Volumes {
		for _, h := range d.holders[keyOf(v)] {
			switch {
			case v.Sharing == plan.ShareNobody || h.sharing == plan.ShareNobody:
				return "", Cause{"volume", fmt.Sprintf("its turn on volume %q, which serves one writer at a time", v.Name)}
			case v.Sharing == plan.ShareReaders:
			case h.group.PodSet != e.group.PodSet || !maps.Equal(h.group.Selector(), e.group.Selector()):
				return "", Cause{"volume", fmt.Sprintf("volume %q, which is ReadWriteOnce and in use on other nodes. With ReadWriteMany, the tasks would run together", v.Name)}
			case waiting == nil || h.pod == nil || (waiting.Assistant != "" && waiting.Assistant == h.pod.Assistant):
			case h.pod.Node == "":
				wait = briefly
			default:
				node = h.pod.Node
			}
		}
	}
	return node, wait
}

// clearAssistants deals with the placed assistants that stand in a pod's way:
// its own, if that is on other nodes, and any other that holds its volume.
func (d *decider) clearAssistants(e *entry, pod *Pod, node string) (string, Cause) {
	attaches := slices.ContainsFunc(e.group.Volumes, func(v plan.Volume) bool { return v.Sharing == plan.ShareNode })
	for _, a := range d.Assistants {
		own := a.Assistant == pod.Assistant
		inTheWay := own || (attaches && slices.ContainsFunc(a.Claims, func(claim string) bool { return slices.Contains(pod.Claims, claim) }))
		switch {
		// One that has no PodSet was never gated, and would come straight back.
		case a.Phase != Started || a.PodSet == "" || !inTheWay:
		case !a.DeletedAt.IsZero():
			return "", briefly
		case a.PodSet == e.group.PodSet && placement.Allows(a.Selector, nil, d.labelsFor(e)):
			if own {
				return "", nothing
			}
			node = cmp.Or(node, a.Node)
		case d.serves(a) != nil:
			return "", Cause{"volume", "the affinity assistant, which serves tasks on other nodes until they finish"}
		default:
			if !slices.Contains(d.Dismiss, a.Name) {
				d.Dismiss = append(d.Dismiss, a.Name)
			}
			return "", briefly
		}
	}
	return node, nothing
}

// serves returns a cell that runs, or is about to, beside the assistant.
func (d *decider) serves(assistant Pod) *entry {
	for _, e := range d.occupants {
		if e.pod != nil && e.group != nil && !e.Done && e.pod.Assistant == assistant.Assistant {
			return e
		}
	}
	return nil
}

// placeAssistants places each assistant with the first task that needs it, so
// that one with nobody to serve holds no volume.
func (d *decider) placeAssistants() {
	if d.Mode == Closed {
		return
	}
	var starts []Start
	for _, a := range d.Assistants {
		e := d.serves(a)
		if a.Phase != Gated || e == nil {
			continue
		}
		start := Start{Pod: a.Name, PodSet: e.group.PodSet, Selector: e.group.Selector(), Serves: e.pod.Name}
		if i := slices.IndexFunc(d.Start, func(s Start) bool { return s.Pod == e.pod.Name }); i >= 0 {
			start.Node = d.Start[i].Node
		}
		starts = append(starts, start)
	}
	d.Start = append(starts, d.Start...)
}
