// Package rules compiles and evaluates the CEL expressions that admins write
// for intake. The variables and functions are a superset of tekton-kueue's.
package rules

import (
	"fmt"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// CostLimit bounds the work of one rule on one run, in CEL's units. It is the API server's own limit.
const CostLimit = 1_000_000

// Rules are compiled expressions, safe for concurrent use. The zero value has none.
type Rules struct{ rules []rule }

type rule struct {
	name    string
	program cel.Program
}

// Input is what a rule sees.
type Input struct {
	// Run is the PipelineRun as JSON values.
	Run       map[string]any
	Namespace string
	Labels    map[string]string
}

// An Error is a rule that could not be evaluated. It is the admin's to fix, unlike a denial.
type Error struct {
	Rule string
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("rule %s failed: %v", e.Rule, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// Compile parses and type-checks every expression.
func Compile(expressions []string) (Rules, error) {
	if len(expressions) == 0 {
		return Rules{}, nil
	}
	env, err := cel.NewEnv(append(functions(),
		cel.Variable("pipelineRun", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("plrNamespace", cel.StringType),
		cel.Variable("pacEventType", cel.StringType),
		cel.Variable("pacTestEventType", cel.StringType))...)
	if err != nil {
		return Rules{}, err
	}
	var compiled Rules
	for i, expression := range expressions {
		key := fmt.Sprintf("cel.expressions[%d]", i)
		ast, issues := env.Compile(expression)
		if issues.Err() != nil {
			return Rules{}, fmt.Errorf("%s: %w", key, issues.Err())
		}
		if gives := ast.OutputType(); !gives.IsExactType(changeType) && !gives.IsExactType(cel.ListType(changeType)) && !gives.IsExactType(cel.ListType(cel.DynType)) {
			return Rules{}, fmt.Errorf("%s: gives %s; it must give a call such as label(…), or a list of them", key, gives)
		}
		program, err := env.Program(ast, cel.CostLimit(CostLimit), cel.EvalOptions(cel.OptOptimize))
		if err != nil {
			return Rules{}, fmt.Errorf("%s: %w", key, err)
		}
		compiled.rules = append(compiled.rules, rule{fmt.Sprintf("%s (%.60s)", key, strings.Join(strings.Fields(expression), " ")), program})
	}
	return compiled, nil
}

// Empty reports whether there is nothing to evaluate.
func (r Rules) Empty() bool { return len(r.rules) == 0 }

// Evaluate returns the changes that the rules ask for, in order. No rule sees another's changes.
func (r Rules) Evaluate(in Input) ([]Change, error) {
	variables := map[string]any{
		"pipelineRun": in.Run, "plrNamespace": in.Namespace,
		"pacEventType":     in.Labels["pipelinesascode.tekton.dev/event-type"],
		"pacTestEventType": in.Labels["pac.test.appstudio.openshift.io/event-type"],
	}
	var changes []Change
	for _, rule := range r.rules {
		result, _, err := rule.program.Eval(variables)
		if err != nil {
			return nil, &Error{rule.name, err}
		}
		for _, item := range itemsOf(result) {
			change, isChange := item.(Change)
			if !isChange {
				return nil, &Error{rule.name, fmt.Errorf("it gave a %s where a call such as label(…) belongs", item.Type().TypeName())}
			}
			if change.Kind == deny {
				return nil, fmt.Errorf("%s (denied by rule %s)", change.Text, rule.name)
			}
			changes = append(changes, change)
		}
	}
	return changes, nil
}

func itemsOf(result ref.Val) []ref.Val {
	list, isList := result.(traits.Lister)
	if !isList {
		return []ref.Val{result}
	}
	var items []ref.Val
	for it := list.Iterator(); it.HasNext() == types.True; {
		items = append(items, it.Next())
	}
	return items
}
