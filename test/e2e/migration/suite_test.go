// Package migration runs tekqueue as a drop-in for tekton-kueue. Its specs change
// the one configuration, so they are serial.
package migration

import (
	"context"
	"testing"

	. "github.com/tekqueue/tekqueue/test/builder"
	. "github.com/tekqueue/tekqueue/test/harness"
	"github.com/tekqueue/tekqueue/test/sandbox"
)

const rules = `
queueName: builds
sizing: declared
cel:
  expressions:
    - 'has(pipelineRun.spec.params) ? pipelineRun.spec.params.map(p, resource("vm", 1)) : []'
    - 'pacEventType == "push" ? [priority("high")] : []'
    - 'pacEventType == "forbidden" ? [deny("not on this cluster")] : []'
    - 'pacEventType == "odd" ? [label("a", pipelineRun.metadata.labels.absent)] : []'
`

var (
	ctx   = context.Background()
	token string
)

func TestMigration(t *testing.T) {
	RunSuite(t, "In place of tekton-kueue", sandbox.Options{Config: rules}, func() { token = Must(Sandbox.ScraperToken(ctx)) })
}

func metrics() string { return Must(Sandbox.Metrics(ctx, Sandbox.Tekqueue(), token)) }

// declaredWorld has a queue that counts runs and VM tokens. Under declared sizing pods are not counted.
func declaredWorld(flavor, quota string) *World {
	w := NewWorld(Queue(flavor, quota))
	w.Unmetered = true
	return w
}
