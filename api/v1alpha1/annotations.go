package v1alpha1

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tekqueue/tekqueue/internal/quantity"
)

// RunOptions is what a run's annotations ask for.
type RunOptions struct {
	ArchParam         string
	OrderedWorkspaces []string
	OnEviction        EvictionPolicy
	Declared          corev1.ResourceList
}

var (
	paramName     = regexp.MustCompile(`^[_a-zA-Z][_a-zA-Z0-9.-]*$`)
	workspaceName = regexp.MustCompile(`^[^\s,]+$`)

	authorAnnotations = []string{ArchParamAnnotation, OnEvictionAnnotation, OrderedWorkspacesAnnotation}
)

// ParseRunOptions reads a run's annotations. Those that are malformed are
// reported and left out of the result.
func ParseRunOptions(annotations map[string]string) (RunOptions, field.ErrorList) {
	var options RunOptions
	var errs field.ErrorList
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if err := options.set(key, strings.TrimSpace(annotations[key])); err != nil {
			errs = append(errs, err)
		}
	}
	return options, errs
}

func (o *RunOptions) set(key, value string) *field.Error {
	path := func() *field.Path { return field.NewPath("metadata", "annotations").Key(key) }
	switch name, declares := strings.CutPrefix(key, RequestsAnnotationPrefix); {
	case key == ArchParamAnnotation:
		if !paramName.MatchString(value) {
			return field.Invalid(path(), value, `write the name of one param, or "none"`)
		}
		o.ArchParam = value
	case key == OnEvictionAnnotation:
		if !slices.Contains(EvictionPolicies, EvictionPolicy(value)) {
			return field.NotSupported(path(), value, EvictionPolicies)
		}
		o.OnEviction = EvictionPolicy(value)
	case key == OrderedWorkspacesAnnotation:
		names := strings.Split(value, ",")
		for i := range names {
			if names[i] = strings.TrimSpace(names[i]); !workspaceName.MatchString(names[i]) {
				return field.Invalid(path(), value, "write workspace names with commas between them")
			}
		}
		o.OrderedWorkspaces = names
	case declares:
		amount, ok := quantity.Parse(value)
		if !ok || name == "" {
			return field.Invalid(path(), value, "write a resource name after the prefix, and a quantity of zero or more such as 2, 500m or 4Gi")
		}
		if o.Declared == nil {
			o.Declared = corev1.ResourceList{}
		}
		o.Declared[corev1.ResourceName(name)] = amount
	case strings.HasPrefix(key, "tekqueue.dev/") && !slices.Contains(StateAnnotations, key):
		return field.Invalid(path(), value, "no such annotation; there are "+strings.Join(authorAnnotations, ", "))
	}
	return nil
}
