package v1alpha1

// Annotations that a run's author sets.
const (
	// ArchParamAnnotation names the param that holds a cell's architecture, or is NoArchParam.
	ArchParamAnnotation = "tekqueue.dev/arch-param"
	// OrderedWorkspacesAnnotation lists workspaces whose writers take turns.
	OrderedWorkspacesAnnotation = "tekqueue.dev/ordered-workspaces"
	// OnEvictionAnnotation overrides the configured EvictionPolicy.
	OnEvictionAnnotation = "tekqueue.dev/on-eviction"
	// RequestsAnnotationPrefix, followed by a resource name, declares an amount for the whole run.
	RequestsAnnotationPrefix = "kueue.konflux-ci.dev/requests-"
)

// NoArchParam as the ArchParamAnnotation stops params from choosing an architecture.
const NoArchParam = "none"

// Labels and annotations that only tekqueue writes.
const (
	// ManagedLabel is on every managed run. Tekton copies it to the pods, which are then born gated.
	ManagedLabel = "tekqueue.dev/managed"
	// HoldLabel is on a run whose tasks may have to wait. Its TaskRuns are born pending.
	HoldLabel = "tekqueue.dev/hold-tasks"
	// RunUIDLabel is on a started pod, and holds the UID of the run that pays for it.
	RunUIDLabel = "tekqueue.dev/run-uid"

	// HeldAnnotation is on a run that its author keeps out of the queue.
	HeldAnnotation = "tekqueue.dev/held"
	// PausedAnnotation is on a started run that has lost its quota, and says why.
	PausedAnnotation = "tekqueue.dev/paused"
	// PlacementAnnotation records the flavors that a run was admitted on.
	PlacementAnnotation = "tekqueue.dev/placement"
	// AddedRequestsAnnotation records, as a JSON object, the part of each declared amount that rules added.
	AddedRequestsAnnotation = "tekqueue.dev/added-requests"
	// PlanAnnotation, on a Workload's first PodSet, holds the frozen plan.
	PlanAnnotation = "tekqueue.dev/plan"
)

// StateLabels and StateAnnotations are the keys on a run that nobody else may write.
var (
	StateLabels      = []string{ManagedLabel, HoldLabel, RunUIDLabel}
	StateAnnotations = []string{HeldAnnotation, PausedAnnotation, PlacementAnnotation, AddedRequestsAnnotation}
)

const (
	// SchedulingGate keeps a pod from the scheduler until it is placed.
	SchedulingGate = "tekqueue.dev/gate"
	// SuspendingParent is the value of Kueue's pod-suspending-parent annotation on the task pods that are gated.
	SuspendingParent = "tekqueue"
	// RunCountResource counts whole runs, where a ClusterQueue covers it.
	RunCountResource = "tekton.dev/pipelineruns"
	// FieldManager marks the controller's writes.
	FieldManager = "tekqueue"
)

// ExternalFrameworks are the entries that Kueue's integrations.externalFrameworks needs.
var ExternalFrameworks = []string{"PipelineRun.v1.tekton.dev", "TaskRun.v1.tekton.dev"}

// Reasons of the events on a run.
const (
	ReasonHeld           = "Held"
	ReasonQueued         = "Queued"
	ReasonResolving      = "Resolving"
	ReasonPlanFailed     = "PlanFailed"
	ReasonPlanWarning    = "PlanWarning"
	ReasonInadmissible   = "Inadmissible"
	ReasonTaskWaiting    = "TaskWaiting"
	ReasonPaused         = "Paused"
	ReasonResumed        = "Resumed"
	ReasonRequeued       = "Requeued"
	ReasonCancelled      = "CancelledOnEviction"
	ReasonQueuedTwice    = "PodQueuedTwice"
	ReasonSidecarStuck   = "SidecarStuck"
	ReasonVolumeImmobile = "VolumeCannotMove"
)
