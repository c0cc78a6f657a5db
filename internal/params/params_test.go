package params_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/substitution"

	"github.com/tekqueue/tekqueue/internal/params"
)

func scope() *params.Scope {
	declared := tektonv1.ParamSpecs{
		{Name: "word", Default: tektonv1.NewStructuredValues("unused")},
		{Name: "derived", Default: tektonv1.NewStructuredValues("$(params.word)-$(params.list[0])")},
		{Name: "loop", Default: tektonv1.NewStructuredValues("x$(params.loop)")},
	}
	given := tektonv1.Params{
		{Name: "word", Value: *tektonv1.NewStructuredValues("hi")},
		{Name: "a.b", Value: *tektonv1.NewStructuredValues("dotted")},
		{Name: "list", Value: *tektonv1.NewStructuredValues("x", "y")},
		{Name: "object", Value: *tektonv1.NewObject(map[string]string{"key": "value"})},
	}
	return params.NewScope(declared, given, map[string]string{"context.pipelineRun.name": "run"})
}

func TestString(t *testing.T) {
	for text, want := range map[string]string{
		"$(params.word)/$(params.word)":           "hi/hi",
		`$(params['a.b']) $(params["word"])`:      "dotted hi",
		"$(params.list[1]) $(params['list'][0])":  "y x",
		"$(params.object.key)":                    "value",
		"$(params.derived)":                       "hi-x",
		"$(context.pipelineRun.name)":             "run",
		"$(echo $(params.word))":                  "$(echo hi)",
		"$(params.loop)":                          "x$(params.loop)",
		"$(params.list[2]) $(params.list[*])":     "$(params.list[2]) $(params.list[*])",
		"$(params.absent) $(tasks.a.results.out)": "$(params.absent) $(tasks.a.results.out)",
	} {
		NewWithT(t).Expect(scope().String(text)).To(Equal(want))
	}
}

func TestArraysAreSpliced(t *testing.T) {
	g := NewWithT(t)
	g.Expect(scope().Value(*tektonv1.NewStructuredValues("$(params.list[*])")).ArrayVal).To(Equal([]string{"x", "y"}))
	g.Expect(scope().Value(*tektonv1.NewStructuredValues("$(params.list)", "$(params.word)", "$(params.list[*])")).ArrayVal).
		To(Equal([]string{"x", "y", "hi", "x", "y"}))
}

func TestDefaultsThatDoubleAreRefused(t *testing.T) {
	declared := tektonv1.ParamSpecs{{Name: "p0", Default: tektonv1.NewStructuredValues("x")}}
	for i := range 200 {
		declared = append(declared, tektonv1.ParamSpec{Name: fmt.Sprint("p", i+1), Default: tektonv1.NewStructuredValues(fmt.Sprintf("$(params.p%d)$(params.p%[1]d)", i))})
	}
	s := params.NewScope(declared, nil, nil)
	s.String("$(params.p200)")
	NewWithT(t).Expect(s.Err()).To(MatchError(ContainSubstring("more than")))
}

// FuzzAgreesWithTekton compares with the replacements that Tekton makes for a string and an array param.
func FuzzAgreesWithTekton(f *testing.F) {
	for _, seed := range []string{"$(params.word)", "a$(params['list'][1])$(", `$($(params["word"]))`, "$(params.list[01])", "$(params.word[*])", "$()"} {
		f.Add(seed)
	}
	replacements := map[string]string{}
	for _, pattern := range []string{"params.%s", "params[%q]", "params['%s']"} {
		replacements[fmt.Sprintf(pattern, "word")] = "hi"
		replacements[fmt.Sprintf(pattern, "list")+"[0]"], replacements[fmt.Sprintf(pattern, "list")+"[1]"] = "x", "y"
	}
	given := tektonv1.Params{{Name: "word", Value: *tektonv1.NewStructuredValues("hi")}, {Name: "list", Value: *tektonv1.NewStructuredValues("x", "y")}}
	f.Fuzz(func(t *testing.T, text string) {
		if got, want := params.NewScope(nil, given, nil).String(text), substitution.ApplyReplacements(text, replacements); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
