// Package stock runs on Tekton as it ships, with the admission policies.
package stock

import (
	"testing"
	"time"

	. "github.com/tekqueue/tekqueue/test/harness"
	"github.com/tekqueue/tekqueue/test/sandbox"
	"github.com/tekqueue/tekqueue/test/specs"
)

// podsReadyTimeout is short so that many specs outlive it.
const podsReadyTimeout = 20 * time.Second

var kueueOptions = sandbox.KueueOptions{PodsReadyTimeout: podsReadyTimeout}

func TestStock(t *testing.T) {
	RunSuite(t, "Stock Tekton", sandbox.Options{Kueue: kueueOptions}, func() {
		// Child pipelines are alpha.
		SetTektonConfig("feature-flags", "enable-api-fields", "alpha")
	})
}

var _ = specs.Placement(false)
