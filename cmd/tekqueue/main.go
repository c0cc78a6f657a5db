// Command tekqueue queues Tekton PipelineRuns with Kueue.
package main

import (
	"os"

	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/tekqueue/tekqueue/internal/cli"
)

func main() {
	os.Exit(cli.Run(signals.SetupSignalHandler(), cli.New()))
}
