// Package params expands $(params.…) references as Tekton does.
//
// Tekton's own functions rewrite a whole spec and build a replacer over every
// param for each string. Planning reads a handful of strings, so it looks
// references up as it meets them.
package params

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
)

// MaxExpansion bounds, in bytes, what one value may expand to, since defaults
// that refer to each other can double at every step.
const MaxExpansion = 1 << 20

var (
	// A variable holds no parentheses, so the innermost one of a nest matches.
	variable  = regexp.MustCompile(`\$\([^()]+\)`)
	bracketed = regexp.MustCompile(`^params\[(?:'([^']+)'|"([^"]+)")\](\[(?:\*|0|[1-9]\d*)\])?$`)
	dotted    = regexp.MustCompile(`^params\.([^\[\]]+)(\[(?:\*|0|[1-9]\d*)\])?$`)
)

// A Scope holds the values that references resolve to. It is not safe for concurrent use.
type Scope struct {
	values map[string]tektonv1.ParamValue
	// unexpanded marks the defaults, which may refer to other params.
	unexpanded map[string]bool
	context    map[string]string
	err        error
}

// NewScope gives each declared param its default, unless it is among those given.
// Context holds whole variables, such as "context.pipelineRun.name".
func NewScope(declared tektonv1.ParamSpecs, given tektonv1.Params, context map[string]string) *Scope {
	s := &Scope{values: make(map[string]tektonv1.ParamValue, len(declared)), unexpanded: map[string]bool{}, context: context}
	for _, spec := range declared {
		if spec.Default != nil {
			s.values[spec.Name] = *spec.Default
			if !Known(*spec.Default) {
				s.unexpanded[spec.Name] = true
			}
		}
	}
	for _, param := range given {
		s.values[param.Name] = param.Value
		delete(s.unexpanded, param.Name)
	}
	return s
}

// Err reports whether any expansion so far passed MaxExpansion.
func (s *Scope) Err() error { return s.err }

// Lookup returns the value of a param.
func (s *Scope) Lookup(name string) (tektonv1.ParamValue, bool) {
	if s.unexpanded[name] {
		// While it is hidden, a cycle back to this param stays a reference.
		raw := s.values[name]
		delete(s.unexpanded, name)
		delete(s.values, name)
		s.values[name] = s.Value(raw)
	}
	value, found := s.values[name]
	return value, found
}

// String expands the references in text. Those that it cannot resolve stay as they are.
func (s *Scope) String(text string) string {
	if !strings.Contains(text, "$(") {
		return text
	}
	// Most texts that hold a reference are nothing else.
	if value, found := s.resolve(text); found && isString(value) {
		return value.StringVal
	}
	size := 0
	return variable.ReplaceAllStringFunc(text, func(ref string) string {
		value, found := s.resolve(ref)
		if !found || !isString(value) {
			return ref
		}
		if size += len(value.StringVal); s.tooLarge(size) {
			return ref
		}
		return value.StringVal
	})
}

// Value expands a param's value. A lone reference to an array or object becomes
// that array or object, and within an array it is spliced in.
func (s *Scope) Value(value tektonv1.ParamValue) tektonv1.ParamValue {
	switch value.Type {
	case tektonv1.ParamTypeArray:
		items, size := make([]string, 0, len(value.ArrayVal)), 0
		for _, item := range value.ArrayVal {
			expanded := s.Value(tektonv1.ParamValue{StringVal: item})
			if expanded.Type != tektonv1.ParamTypeArray {
				expanded.ArrayVal = []string{s.String(item)}
			}
			for _, text := range expanded.ArrayVal {
				size += len(text) + 1
			}
			if s.tooLarge(size) {
				return value
			}
			items = append(items, expanded.ArrayVal...)
		}
		return tektonv1.ParamValue{Type: value.Type, ArrayVal: items}
	case tektonv1.ParamTypeObject:
		fields := make(map[string]string, len(value.ObjectVal))
		for key, text := range value.ObjectVal {
			fields[key] = s.String(text)
		}
		return tektonv1.ParamValue{Type: value.Type, ObjectVal: fields}
	default:
		if whole, found := s.resolve(value.StringVal); found {
			return whole
		}
		return tektonv1.ParamValue{Type: tektonv1.ParamTypeString, StringVal: s.String(value.StringVal)}
	}
}

// Params expands each value.
func (s *Scope) Params(params tektonv1.Params) tektonv1.Params {
	var expanded tektonv1.Params
	for _, param := range params {
		expanded = append(expanded, tektonv1.Param{Name: param.Name, Value: s.Value(param.Value)})
	}
	return expanded
}

func (s *Scope) tooLarge(size int) bool {
	if size > MaxExpansion && s.err == nil {
		s.err = fmt.Errorf("a param expands to more than %d bytes", MaxExpansion)
	}
	return s.err != nil
}

func (s *Scope) resolve(ref string) (tektonv1.ParamValue, bool) {
	if !strings.HasPrefix(ref, "$(") || !strings.HasSuffix(ref, ")") {
		return tektonv1.ParamValue{}, false
	}
	if text, found := s.context[ref[2:len(ref)-1]]; found {
		return stringValue(text), true
	}
	name, index := parse(ref)
	value, found := s.Lookup(name)
	switch {
	case !found:
		object, key, _ := strings.Cut(name, ".")
		value, _ = s.Lookup(object)
		text, found := value.ObjectVal[key]
		return stringValue(text), found && index == ""
	case index == "" || index == "[*]":
		return value, index == "" || !isString(value)
	}
	i, err := strconv.Atoi(strings.Trim(index, "[]"))
	if err != nil || i >= len(value.ArrayVal) {
		return tektonv1.ParamValue{}, false
	}
	return stringValue(value.ArrayVal[i]), true
}

func parse(ref string) (name, index string) {
	inner := ref[2 : len(ref)-1]
	if name, plain := strings.CutPrefix(inner, "params."); plain && !strings.ContainsAny(name, "[]") {
		return name, ""
	}
	if match := dotted.FindStringSubmatch(inner); match != nil {
		return match[1], match[2]
	}
	if match := bracketed.FindStringSubmatch(inner); match != nil {
		return match[1] + match[2], match[3]
	}
	return "", ""
}

// Names lists the params that text refers to. A key of an object counts as the object too.
func Names(text string) []string {
	var names []string
	for _, ref := range variable.FindAllString(text, -1) {
		if name, _ := parse(ref); name != "" {
			names = append(names, name)
			if object, _, dotted := strings.Cut(name, "."); dotted {
				names = append(names, object)
			}
		}
	}
	return names
}

// Known reports whether a value is free of references.
func Known(value tektonv1.ParamValue) bool { return KnownText(Text(value)) }

// KnownText reports whether text is free of references.
func KnownText(text string) bool { return !strings.Contains(text, "$(") }

// Text is a value in a form that can be compared.
func Text(value tektonv1.ParamValue) string {
	if isString(value) {
		return value.StringVal
	}
	// Strings, and slices and maps of them, always marshal.
	text, _ := value.MarshalJSON()
	return string(text)
}

func isString(value tektonv1.ParamValue) bool {
	return value.Type != tektonv1.ParamTypeArray && value.Type != tektonv1.ParamTypeObject
}

func stringValue(text string) tektonv1.ParamValue {
	return tektonv1.ParamValue{Type: tektonv1.ParamTypeString, StringVal: text}
}
