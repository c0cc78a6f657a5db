package resolve

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	tektonv1beta1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"knative.dev/pkg/apis"
	kjson "sigs.k8s.io/json"
	kueuev1beta1 "sigs.k8s.io/kueue/apis/kueue/v1beta1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/internal/intake"
	"github.com/tekqueue/tekqueue/internal/plan"
	"github.com/tekqueue/tekqueue/internal/quantity"
)

// Objects are the kinds that bear on a plan, in their current API versions.
type Objects struct {
	plan.QueueObjects
	Runs           []tektonv1.PipelineRun
	Pipelines      []tektonv1.Pipeline
	Tasks          []tektonv1.Task
	LocalQueues    []kueue.LocalQueue
	LimitRanges    []corev1.LimitRange
	RuntimeClasses []nodev1.RuntimeClass
	Claims         []corev1.PersistentVolumeClaim
	ConfigMaps     []corev1.ConfigMap

	// Notes name the fields that were ignored because their kind has no such field.
	Notes []string
}

// Read adds the objects in YAML or JSON text. Other kinds are passed over.
func (o *Objects) Read(ctx context.Context, file string, text []byte) error {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			// The parser gives no number for the first line.
			return fmt.Errorf("%s: %s", file, strings.NewReplacer("yaml: found", "line 1: found", "yaml: ", "").Replace(err.Error()))
		}
		readLikeKubectl(&document)
		if err := o.add(ctx, file, document.Content[0], "", ""); err != nil {
			return err
		}
	}
}

// add takes the version and kind that the items of a typed list may leave out.
func (o *Objects) add(ctx context.Context, file string, node *yaml.Node, version, kind string) error {
	version, kind = scalarAt(node, "apiVersion", version), scalarAt(node, "kind", kind)
	items := node
	if itemKind, isList := strings.CutSuffix(kind, "List"); isList && childAt(node, "items") != nil {
		items, kind = childAt(node, "items"), itemKind
	}
	switch {
	case items.Kind == yaml.SequenceNode:
		for _, item := range items.Content {
			if err := o.add(ctx, file, item, version, kind); err != nil {
				return err
			}
		}
		return nil
	case items.Tag == "!!null":
		return nil
	case node.Kind != yaml.MappingNode:
		return fmt.Errorf("%s: line %d: expected a Kubernetes object, found text", file, node.Line)
	}
	decode := o.decoder(ctx, version, kind, scalarAt(childAt(node, "metadata"), "name", ""))
	if decode == nil {
		if (strings.HasPrefix(version, "tekton.dev/") && kind == "") || (kind == "PipelineRun" && !strings.Contains(version, "/")) ||
			(strings.HasPrefix(version, "tekton.dev/") && o.decoder(ctx, "tekton.dev/v1", kind, "") != nil) {
			return fmt.Errorf("%s: line %d: cannot read apiVersion %q with kind %q; use tekton.dev/v1 or tekton.dev/v1beta1", file, node.Line, version, kind)
		}
		return nil
	}
	unknown, err := decodeNode(node, decode)
	if err != nil {
		line, field := locate(node, func(part *yaml.Node) bool {
			_, partErr := decodeNode(part, new(Objects).decoder(ctx, version, kind, defaultsConfigMap))
			return partErr != nil && partErr.Error() == err.Error()
		})
		return fmt.Errorf("%s: line %d: %s%s: %w", file, line, kind, field, err)
	}
	if len(unknown) > 0 {
		note := fmt.Sprintf("%s: line %d: %s: ignoring %v", file, node.Line, kind, unknown[0])
		if len(unknown) > 1 {
			note += fmt.Sprintf(" and %d more", len(unknown)-1)
		}
		o.Notes = append(o.Notes, note)
	}
	return nil
}

// A decodeFunc adds one object, and returns the fields that it did not know.
type decodeFunc func(data []byte) (unknown []error, err error)

func decodeNode(node *yaml.Node, decode decodeFunc) ([]error, error) {
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, err
	}
	data, err := json.Marshal(value)
	if err := cmp.Or(err, quantity.CheckJSON(data)); err != nil {
		return nil, err
	}
	return decode(data)
}

func (o *Objects) decoder(ctx context.Context, version, kind, name string) decodeFunc {
	switch version + " " + kind {
	case "tekton.dev/v1 PipelineRun":
		return afterIntake(version, into(&o.Runs))
	case "tekton.dev/v1 Pipeline":
		return into(&o.Pipelines)
	case "tekton.dev/v1 Task":
		return into(&o.Tasks)
	case "tekton.dev/v1beta1 PipelineRun":
		return afterIntake(version, fromTektonBeta[tektonv1beta1.PipelineRun](ctx, &o.Runs))
	case "tekton.dev/v1beta1 Pipeline":
		return fromTektonBeta[tektonv1beta1.Pipeline](ctx, &o.Pipelines)
	case "tekton.dev/v1beta1 Task":
		return fromTektonBeta[tektonv1beta1.Task](ctx, &o.Tasks)
	case "kueue.x-k8s.io/v1beta2 ClusterQueue":
		return into(&o.ClusterQueues)
	case "kueue.x-k8s.io/v1beta1 ClusterQueue":
		return converted(&o.ClusterQueues, func(from *kueuev1beta1.ClusterQueue, to *kueue.ClusterQueue) error { return from.ConvertTo(to) })
	// What is read of these three is the same in both versions.
	case "kueue.x-k8s.io/v1beta2 LocalQueue", "kueue.x-k8s.io/v1beta1 LocalQueue":
		return into(&o.LocalQueues)
	case "kueue.x-k8s.io/v1beta2 ResourceFlavor", "kueue.x-k8s.io/v1beta1 ResourceFlavor":
		return into(&o.Flavors)
	case "kueue.x-k8s.io/v1beta2 Cohort", "kueue.x-k8s.io/v1beta1 Cohort":
		return into(&o.Cohorts)
	case "v1 LimitRange":
		return into(&o.LimitRanges)
	case "v1 PersistentVolumeClaim":
		return into(&o.Claims)
	case "node.k8s.io/v1 RuntimeClass":
		return into(&o.RuntimeClasses)
	case "v1 ConfigMap":
		if name == defaultsConfigMap || name == flagsConfigMap {
			return into(&o.ConfigMaps)
		}
	}
	return nil
}

func into[T any](list *[]T) decodeFunc {
	return converted(list, func(from, to *T) error { *to = *from; return nil })
}

func converted[From, To any](list *[]To, convert func(*From, *To) error) decodeFunc {
	return func(data []byte) ([]error, error) {
		var from From
		var to To
		unknown, err := kjson.UnmarshalStrict(data, &from, kjson.DisallowUnknownFields)
		if err == nil {
			err = convert(&from, &to)
		}
		*list = append(*list, to)
		return unknown, err
	}
}

type convertible[T any] interface {
	*T
	apis.Convertible
}

func fromTektonBeta[From, To any, F convertible[From], T convertible[To]](ctx context.Context, list *[]To) decodeFunc {
	return converted(list, func(from *From, to *To) error { return F(from).ConvertTo(ctx, T(to)) })
}

// afterIntake reads a run as the cluster would store it.
func afterIntake(version string, decode decodeFunc) decodeFunc {
	return func(data []byte) ([]error, error) {
		data, err := intake.MoveInlineTemplates(version, data)
		if err != nil {
			return nil, err
		}
		return decode(data)
	}
}
