package gate

import "time"

// Patience is how long a pod may outlast its task before it is ended, and how
// long one that was ended or deleted may take to go before it no longer counts.
// It is twice the default grace period.
const Patience = time.Minute

// stillCounts handles a started pod that may have outlived its task.
func (d *decider) stillCounts(e *entry, pod *Pod, latest bool) bool {
	switch {
	case !pod.DeletedAt.IsZero():
		return d.before(pod.DeletedAt.Add(Patience))
	case !latest && !pod.Ending:
		d.End = append(d.End, End{Pod: pod.Name, Task: e.Task})
		return true
	case !e.Done || e.DoneAt.IsZero() || d.before(e.DoneAt.Add(Patience)):
		return true
	case !pod.Ending:
		d.End = append(d.End, End{Pod: pod.Name, Task: e.Task, Stuck: true})
		return true
	default:
		return d.before(e.DoneAt.Add(2 * Patience))
	}
}

// before reports whether a deadline is still ahead, and asks for a recheck at it.
func (d *decider) before(deadline time.Time) bool {
	left := deadline.Sub(d.Now)
	if left > 0 && (d.RecheckIn == 0 || left < d.RecheckIn) {
		d.RecheckIn = left
	}
	return left > 0
}
