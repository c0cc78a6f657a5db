package rules

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/quantity"
)

// Kind is what a Change does.
type Kind int

// The kinds of Change.
const (
	SetLabel Kind = iota
	SetAnnotation
	// AddResource adds the quantity Text to the annotation Key.
	AddResource
	SetManagedBy
	// UseMultiKueue also moves the run to the queue Text, if that is set.
	UseMultiKueue
	deny
)

// A Change is the value of a call such as label("a", "b").
type Change struct {
	Kind      Kind
	Key, Text string
}

var changeType = cel.OpaqueType("change")

// ConvertToNative implements ref.Val.
func (Change) ConvertToNative(reflect.Type) (any, error) { return nil, errors.ErrUnsupported }

// ConvertToType implements ref.Val.
func (Change) ConvertToType(ref.Type) ref.Val { return types.NewErr("a change cannot be converted") }

// Equal implements ref.Val.
func (c Change) Equal(other ref.Val) ref.Val { return types.Bool(other == ref.Val(c)) }

// Type implements ref.Val.
func (Change) Type() ref.Type { return changeType }

// Value implements ref.Val.
func (c Change) Value() any { return c }

// maxText is what Kubernetes allows for all of an object's annotations.
const maxText = 256 << 10

func functions() []cel.EnvOption {
	text, number := cel.StringType, cel.IntType
	overloads := 0
	// changing takes each argument as text, and checks the Change that it makes.
	changing := func(name string, build func(args []string) Change, params ...*cel.Type) cel.EnvOption {
		overloads++
		return cel.Function(name, cel.Overload(fmt.Sprint(name, overloads), params, changeType, cel.FunctionBinding(func(values ...ref.Val) ref.Val {
			args := make([]string, len(values))
			for i, value := range values {
				args[i] = fmt.Sprint(value.Value())
			}
			change := build(args)
			if problems := change.problems(); len(problems) > 0 {
				return types.NewErr("%s(%.100q): %s", name, args, problems[0])
			}
			return change
		})))
	}
	resource := func(a []string) Change { return Change{AddResource, v1alpha1.RequestsAnnotationPrefix + a[0], a[1]} }
	return []cel.EnvOption{
		changing("annotation", func(a []string) Change { return Change{SetAnnotation, a[0], a[1]} }, text, text),
		changing("label", func(a []string) Change { return Change{SetLabel, a[0], a[1]} }, text, text),
		changing("priority", func(a []string) Change { return Change{SetLabel, kueueconstants.WorkloadPriorityClassLabel, a[0]} }, text),
		changing("queue", func(a []string) Change { return Change{SetLabel, kueueconstants.QueueLabel, a[0]} }, text),
		changing("resource", resource, text, number),
		changing("resource", resource, text, text),
		changing("managedBy", func(a []string) Change { return Change{Kind: SetManagedBy, Text: a[0]} }, text),
		changing("multiKueue", func([]string) Change { return Change{Kind: UseMultiKueue} }),
		changing("multiKueue", func(a []string) Change { return Change{UseMultiKueue, kueueconstants.QueueLabel, a[0]} }, text),
		changing("deny", func(a []string) Change { return Change{Kind: deny, Text: a[0]} }, text),
		cel.Function("replace", cel.Overload("replace", []*cel.Type{text, text, text}, text, cel.FunctionBinding(replace))),
	}
}

func replace(args ...ref.Val) ref.Val {
	source, from, to := fmt.Sprint(args[0].Value()), fmt.Sprint(args[1].Value()), fmt.Sprint(args[2].Value())
	// CEL's cost counts a call as one step, however much it makes.
	if growth := strings.Count(source, from) * (len(to) - len(from)); growth > maxText {
		return types.NewErr("replace: the result would be longer than %d bytes", maxText)
	}
	return types.String(strings.ReplaceAll(source, from, to))
}

func (c Change) problems() (problems []string) {
	if c.Key != "" || c.Kind == SetLabel || c.Kind == SetAnnotation {
		problems = content.IsLabelKey(c.Key)
	}
	switch _, isQuantity := quantity.Parse(c.Text); {
	case c.Key == kueueconstants.QueueLabel && c.Kind != SetAnnotation:
		return append(append(problems, content.IsLabelValue(c.Text)...), validation.IsDNS1123Subdomain(c.Text)...)
	case c.Kind == SetLabel:
		return append(problems, content.IsLabelValue(c.Text)...)
	case c.Kind == AddResource && !isQuantity:
		return append(problems, "the amount must be a quantity of zero or more")
	case c.Kind == SetManagedBy && c.Text == "":
		return append(problems, "the name is empty")
	case len(c.Text) > maxText:
		return append(problems, fmt.Sprintf("the value is longer than %d bytes", maxText))
	}
	return problems
}
