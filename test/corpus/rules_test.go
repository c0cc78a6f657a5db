package corpus_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/tekqueue/tekqueue/internal/cli"
	"github.com/tekqueue/tekqueue/internal/placement"
)

func TestKonfluxRules(t *testing.T) {
	dir := filepath.Join(corpus(t), "konflux-config")
	var cases []struct {
		Name, Config string
		PipelineRun  json.RawMessage
		Expected     metav1.ObjectMeta
	}
	text, err := os.ReadFile(filepath.Join(dir, "test-expectations.json"))
	NewWithT(t).Expect(cmp.Or(err, json.Unmarshal(text, &cases))).To(Succeed())
	NewWithT(t).Expect(cases).To(HaveLen(44))
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			g := NewWithT(t)
			mutate := func(run []byte) []byte {
				var out, errOut bytes.Buffer
				root := cli.New()
				root.SetArgs([]string{"mutate", "--pipelinerun-file", "-", "--config-dir", filepath.Dir(filepath.Join(dir, c.Config))})
				root.SetIn(bytes.NewReader(run))
				root.SetOut(&out)
				root.SetErr(&errOut)
				g.Expect(cli.Run(t.Context(), root)).To(BeZero(), errOut.String())
				return out.Bytes()
			}
			stored := mutate(c.PipelineRun)
			var given, got metav1.PartialObjectMetadata
			g.Expect(cmp.Or(json.Unmarshal(c.PipelineRun, &given), yaml.Unmarshal(stored, &got))).To(Succeed())
			for _, entries := range []map[string]string{got.Labels, got.Annotations} {
				maps.DeleteFunc(entries, func(key, _ string) bool { return strings.HasPrefix(key, "tekqueue.dev/") })
			}
			g.Expect(got.Labels).To(Equal(placement.MergeLabels(given.Labels, c.Expected.Labels)))
			g.Expect(placement.MergeLabels(got.Annotations, nil)).To(Equal(placement.MergeLabels(given.Annotations, c.Expected.Annotations)))
			g.Expect(mutate(stored)).To(MatchYAML(stored), "a re-run is charged once")
		})
	}
}
