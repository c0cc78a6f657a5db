package intake_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/tekqueue/tekqueue/internal/intake"
	"github.com/tekqueue/tekqueue/internal/rules"
)

func withRules(tb testing.TB, expressions ...string) intake.Policy {
	tb.Helper()
	compiled, err := rules.Compile(expressions)
	NewWithT(tb).Expect(err).NotTo(HaveOccurred())
	return intake.Policy{Rules: compiled}
}

func TestRules(t *testing.T) {
	const vm, added = "kueue.konflux-ci.dev/requests-vm: ", `, tekqueue.dev/added-requests: `
	const hub, sent = ", managedBy: kueue.x-k8s.io/multikueue", "kueue.x-k8s.io/prebuilt-workload-name: w"
	for name, c := range map[string]struct {
		rules       []string
		given, want []byte
	}{
		"labels, annotations and priority": {
			[]string{`[label("ns", plrNamespace), annotation("a/b", replace("x/y", "/", "-"))]`, `priority(pacTestEventType)`},
			run(queued+", pac.test.appstudio.openshift.io/event-type: p", "", ""),
			run(managed+", pac.test.appstudio.openshift.io/event-type: p, ns: team, kueue.x-k8s.io/priority-class: p", "a/b: x-y", pending),
		},
		"a rule can supply the queue":     {[]string{`queue("q")`}, run("", "", ""), run(managed, "", pending)},
		"without one, nothing is applied": {[]string{`label("a", "b")`}, run("", "", ""), run("", "", "")},
		"resources add up as quantities": {
			[]string{`[resource("vm", 1), resource("vm", "250m")]`}, run(queued, vm+"500m", ""), run(managed, vm+"1750m"+added+`'{"vm":"1250m"}'`, pending),
		},
		"a re-run keeps its author's part": {
			[]string{`resource("vm", 1000)`}, run(queued, vm+`"3"`+added+`'{"vm":"2"}'`, ""), run(managed, vm+`"1001"`+added+`'{"vm":"1000"}'`, pending),
		},
		"a forged record takes nothing from the rules": {
			[]string{`resource("vm", 2)`}, run(queued, vm+`"1"`+added+`'{"vm":"99"}'`, ""), run(managed, vm+`"2"`+added+`'{"vm":"2"}'`, pending),
		},
		"rules see Tekton's defaults, which are not stored": {
			[]string{`annotation("seen", pipelineRun.spec.timeouts.pipeline + " " + pipelineRun.spec.status)`},
			run(queued, "", ""), run(managed, "seen: 1h0m0s PipelineRunPending", pending),
		},
		"rules cannot write our state":  {[]string{`annotation("tekqueue.dev/placement", "x")`}, run(queued, "", ""), run(managed, "", pending)},
		"managedBy":                     {[]string{`managedBy("example.com/x")`}, run(queued, "", ""), run(managed, "", pending+", managedBy: example.com/x")},
		"multiKueue":                    {[]string{`multiKueue()`}, run(queued, "", ""), run(managed, "", pending+hub)},
		"multiKueue with a queue":       {[]string{`multiKueue("q")`}, run("", "", ""), run(managed, "", pending+hub)},
		"a worker keeps the hub's word": {[]string{`[multiKueue("other"), resource("vm", 1)]`}, run(queued, sent, ""), run(managed, sent, pending)},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(create(withRules(t, c.rules...), intake.Submission{Namespace: "team", JSON: c.given})).To(MatchJSON(c.want))
		})
	}
}

func TestRulesThatRefuse(t *testing.T) {
	list := "[" + strings.Repeat("1,", 99) + "plrNamespace.size()]"
	for expression, says := range map[string]string{
		`deny("no")`:               "no (denied by rule cel.expressions[0]",
		`label("a b", "c")`:        "name part must consist",
		`label("a", "not valid!")`: "a valid label must",
		`resource("vm", -1)`:       "zero or more",
		`queue("")`:                "RFC 1123",
		`[pipelineRun.spec]`:       "gave a map",
		`annotation("a", replace(replace(replace(plrNamespace+"` + strings.Repeat("x", 99) + `", "", "` + strings.Repeat("x", 99) + `"), "x", "xxxxxxxxx"), "x", "xxxxxxxxx"))`: "longer than",
		fmt.Sprintf(`%s.all(a, %[1]s.all(b, %[1]s.all(c, %[1]s.all(d, d >= 0)))) ? [] : []`, list):                                                                              "cost limit exceeded",
	} {
		_, err := create(withRules(t, expression), intake.Submission{JSON: run(queued, "", "")})
		NewWithT(t).Expect(err).To(MatchError(And(ContainSubstring(says), ContainSubstring("cel.expressions[0]"))))
	}
}

func TestRulesAreCheckedAtLoad(t *testing.T) {
	for expression, says := range map[string]string{`label("a")`: "no matching overload", `"text"`: "gives string", `nope`: "undeclared reference", ``: "Syntax error", `[1]`: "gives list(int)"} {
		_, err := rules.Compile([]string{`[]`, expression})
		NewWithT(t).Expect(err).To(MatchError(And(HavePrefix("cel.expressions[1]"), ContainSubstring(says))))
	}
}
