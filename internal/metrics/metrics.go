// Package metrics defines what the controller exports. No label holds the name
// of a run or a namespace, so the number of series stays bounded.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	factory = promauto.With(ctrlmetrics.Registry)
	latency = prometheus.ExponentialBucketsRange(0.0001, 10, 16)

	reloads = results("tekqueue_config_reloads_total", "Changes to the configuration file, by result.")
	stale   = factory.NewGauge(prometheus.GaugeOpts{Name: "tekqueue_config_stale", Help: "1 while the file is bad and an earlier configuration is in force."})
	rules   = results("tekqueue_rule_evaluations_total", "Submitted runs that the rules were evaluated for, by result. A denial is a success.")
	pauses  = factory.NewCounterVec(prometheus.CounterOpts{Name: "tekqueue_pauses_total", Help: "Times that a started run was paused."}, []string{"reason"})
	waits   = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "tekqueue_wait_seconds", Help: "Time from a run's creation to its start.", Buckets: prometheus.ExponentialBuckets(1, 2, 15),
	}, []string{"cluster_queue"})
	plans    = factory.NewHistogram(prometheus.HistogramOpts{Name: "tekqueue_plan_duration_seconds", Help: "Time to plan a run, reading its references included.", Buckets: latency})
	webhooks = factory.NewHistogramVec(prometheus.HistogramOpts{Name: "tekqueue_webhook_duration_seconds", Help: "Time in a webhook's handler.", Buckets: latency}, []string{"webhook"})
)

// results starts both series at zero, so that an alert sees the first failure as an increase.
func results(name, help string) func(failed bool) {
	counter := factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"result"})
	byFailure := map[bool]prometheus.Counter{false: counter.WithLabelValues("success"), true: counter.WithLabelValues("failure")}
	return func(failed bool) { byFailure[failed].Inc() }
}

// ConfigReloaded counts a change to the file.
func ConfigReloaded(err error) {
	reloads(err != nil)
	if stale.Set(0); err != nil {
		stale.Set(1)
	}
}

// RulesEvaluated counts one run.
func RulesEvaluated(failed bool) { rules(failed) }

// Paused counts a pause.
func Paused(reason string) { pauses.WithLabelValues(reason).Inc() }

// Started records a run's wait.
func Started(clusterQueue string, created time.Time) {
	waits.WithLabelValues(clusterQueue).Observe(time.Since(created).Seconds())
}

// Planned records the time since began.
func Planned(began time.Time) { plans.Observe(time.Since(began).Seconds()) }

// Handled records the time since began.
func Handled(webhook string, began time.Time) {
	webhooks.WithLabelValues(webhook).Observe(time.Since(began).Seconds())
}
