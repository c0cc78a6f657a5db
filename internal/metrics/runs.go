package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
)

var (
	runs     = gauge("tekqueue_runs", "Runs that have not ended, by state.", "state")
	held     = gauge("tekqueue_held_taskruns", "TaskRuns that are ready and wait, by what for.", "reason")
	reserved = gauge("tekqueue_reserved", "Quota that runs hold, in cores, bytes or units.", "flavor", "resource")
	used     = gauge("tekqueue_used", "What their started pods request of it.", "flavor", "resource")
)

func gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
}

// A Share is what one run adds to the gauges.
type Share []part

type part struct {
	gauge  prometheus.Gauge
	amount float64
}

// In counts the run in a state.
func (s *Share) In(state string) { *s = append(*s, part{runs.WithLabelValues(state), 1}) }

// Holds counts TaskRuns that wait.
func (s *Share) Holds(reason string, count int) {
	*s = append(*s, part{held.WithLabelValues(reason), float64(count)})
}

// Has counts quota.
func (s *Share) Has(flavor, resource string, quota, use float64) {
	*s = append(*s, part{reserved.WithLabelValues(flavor, resource), quota}, part{used.WithLabelValues(flavor, resource), use})
}

// Replace takes the run's earlier share out of the gauges, and puts the next one in.
func (s *Share) Replace(next Share) {
	for _, p := range next {
		p.gauge.Add(p.amount)
	}
	for _, p := range *s {
		p.gauge.Sub(p.amount)
	}
	*s = next
}
