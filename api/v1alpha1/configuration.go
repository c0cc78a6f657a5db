// Package v1alpha1 holds tekqueue's public names: its configuration file,
// labels, annotations and event reasons.
package v1alpha1

// Configuration is the file given to --config. Every key is optional.
type Configuration struct {
	// QueueName is the LocalQueue for runs that name none.
	QueueName string `json:"queueName,omitempty"`
	// MultiKueueOverride hands every managed run to MultiKueue.
	MultiKueueOverride bool `json:"multiKueueOverride,omitempty"`
	// CEL holds the rules that intake applies.
	CEL CEL `json:"cel"`
	// ArchParams lists the matrix params, in any letter case, that choose a cell's architecture.
	ArchParams []string `json:"archParams"`
	// DefaultArch is the architecture of cells that name none, or AnyArch.
	DefaultArch string `json:"defaultArch,omitempty"`
	// OnEviction is what happens to a started run that loses its quota.
	OnEviction EvictionPolicy `json:"onEviction,omitempty"`
	// Sizing is where a run's size comes from.
	Sizing Sizing `json:"sizing,omitempty"`
}

// CEL holds the rules that intake applies to each new run, in order.
type CEL struct {
	Expressions []string `json:"expressions,omitempty"`
}

// DefaultConfiguration is what an empty file means.
func DefaultConfiguration() Configuration {
	return Configuration{ArchParams: []string{"arch"}, DefaultArch: "amd64", OnEviction: EvictionPause, Sizing: SizingDerived}
}

// AnyArch as DefaultArch leaves cells that name no architecture free to run on any.
const AnyArch = "any"

// EvictionPolicy is what happens to a started run that loses its quota.
type EvictionPolicy string

// The eviction policies.
const (
	EvictionPause  EvictionPolicy = "pause"
	EvictionCancel EvictionPolicy = "cancel"
)

// EvictionPolicies lists every valid EvictionPolicy.
var EvictionPolicies = []EvictionPolicy{EvictionPause, EvictionCancel}

// Sizing is where a run's size comes from.
type Sizing string

// The sizing modes: from the pipeline, or from the run's annotations alone.
const (
	SizingDerived  Sizing = "derived"
	SizingDeclared Sizing = "declared"
)
