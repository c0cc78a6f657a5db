// Command chart writes the Helm chart's template from the kustomize manifests,
// so that there is one source for both. Run it from the repository's root.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// An option is an addition to config/base, and the condition that the chart makes it under.
var options = []struct{ kustomization, condition string }{
	{"resources: [../../config/default]", `or (eq (toString .Values.policies) "true") (and (eq (toString .Values.policies) "auto") ` +
		`(.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy"))`},
	{base + "\ncomponents: [../../config/cert-manager]", ".Values.certManager"},
	{base + "\ncomponents: [../../config/monitoring]", ".Values.monitoring"},
}

const base = "resources: [../../config/base]"

// values turn the manifests' text into the chart's. Each must match somewhere.
var values = []struct{ pattern, template string }{
	{`tekqueue-system`, `{{ .Release.Namespace }}`},
	{`tekton-pipelines`, `{{ .Values.tektonNamespace }}`},
	{`kueue-system`, `{{ .Values.kueueNamespace }}`},
	{`image: (\S+):dev`, `image: {{ .Values.image | default (print "$1:" .Chart.AppVersion) | quote }}`},
	{`replicas: 2`, `replicas: {{ .Values.replicas }}`},
	{`config.yaml: '\{\}'`, `config.yaml: {{ toYaml .Values.config | quote }}`},
	{`resources:\n {10}limits:\n(?: {10}.*\n)*`, "resources: {{ toJson .Values.resources }}\n"},
	{`nodeSelector:\n.*`, `nodeSelector: {{ toJson .Values.nodeSelector }}`},
	{`tolerations: \[\]`, `tolerations: {{ toJson .Values.tolerations }}`},
}

var identity = regexp.MustCompile(`(?m)^(kind|  name): .*`)

func main() {
	objects := build(base)
	idOf := func(object string) string { return fmt.Sprint(identity.FindAllString(object, 2)) }
	documents := slices.Clone(objects)
	for _, option := range options {
		for _, object := range build(option.kustomization) {
			switch i := slices.IndexFunc(objects, func(o string) bool { return idOf(o) == idOf(object) }); {
			case i < 0:
				documents = append(documents, fmt.Sprintf("{{- if %s }}\n%s{{- end }}\n", option.condition, object))
			case objects[i] != object:
				documents[i] = fmt.Sprintf("{{- if %s }}\n%s{{- else }}\n%s{{- end }}\n", option.condition, object, objects[i])
			}
		}
	}
	// Helm makes the namespace itself.
	text := strings.Join(slices.DeleteFunc(documents, func(d string) bool { return strings.Contains(d, "\nkind: Namespace\n") }), "---\n")
	for _, value := range values {
		pattern := regexp.MustCompile(value.pattern)
		if !pattern.MatchString(text) {
			log.Fatalf("the manifests no longer hold %s", value.pattern)
		}
		text = pattern.ReplaceAllString(text, value.template)
	}
	check(os.WriteFile("config/chart/templates/tekqueue.yaml", []byte("# Generated from config/ by make generate. Do not edit.\n"+text), 0o644))
}

// build returns the objects of a kustomization, which has to be in this repository to reach config/.
func build(kustomization string) []string {
	dir := filepath.Join("bin", "overlay")
	check(os.MkdirAll(dir, 0o755))
	defer os.RemoveAll(dir)
	check(os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(kustomization), 0o644))
	cmd := exec.CommandContext(context.Background(), "go", "tool", "-modfile=test/tools/dist/go.mod", "kustomize", "build", dir)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	check(err)
	return strings.Split(strings.ReplaceAll(string(out), "\n---\n", "\n\x00"), "\x00")
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
