package intake_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/tekqueue/tekqueue/internal/intake"
	. "github.com/tekqueue/tekqueue/test/builder"
)

const (
	queued  = `kueue.x-k8s.io/queue-name: q`
	managed = queued + `, tekqueue.dev/managed: "true"`
	pending = `status: PipelineRunPending`
)

func run(labels, annotations, spec string) []byte {
	data, err := yaml.YAMLToJSON(fmt.Appendf(nil, "{metadata: {labels: {%s}, annotations: {%s}}, spec: {%s}}", labels, annotations, spec))
	if err != nil {
		panic(err)
	}
	return data
}

func create(config intake.Policy, s intake.Submission) ([]byte, error) {
	patch, err := intake.Create(config, s)
	if err != nil {
		return nil, err
	}
	return patch.Apply(s.JSON)
}

func TestCreate(t *testing.T) {
	const inline = `pipelineSpec: {finally: [{name: a, taskSpec: {podTemplate: {nodeSelector: {arch: x}, hostNetwork: true}}}]}`
	const moved = `pipelineSpec: {finally: [{name: a, taskSpec: {}}]}`
	for name, c := range map[string]struct {
		version, queueName string
		given, want        []byte
	}{
		"a labelled run is suspended": {given: run(queued, "", "futureField: 1"), want: run(managed, "", "futureField: 1, "+pending)},
		"another run is left alone":   {given: run("", "tekqueue.dev/on-eviction: bad", inline), want: run("", "tekqueue.dev/on-eviction: bad", inline)},
		"queueName supplies a queue":  {queueName: "q", given: run("", "", ""), want: run(managed, "", pending)},
		"but the label wins":          {queueName: "other", given: run(queued, "", pending), want: run(managed, "", pending)},
		"pending and unlabelled is held": {
			queueName: "q", given: run("", "", pending), want: run(managed, `tekqueue.dev/held: "true"`, pending),
		},
		"no maps yet": {queueName: "q", given: []byte(`{"metadata":{},"spec":{}}`), want: bytes.Replace(run(managed, "", pending), []byte(`"annotations":{},`), nil, 1)},
		"copied state is dropped": {
			given: run(managed+", tekqueue.dev/hold-tasks: x", "tekqueue.dev/placement: x, tekqueue.dev/held: x, tekqueue.dev/paused: x, mine: x", ""),
			want:  run(managed, "mine: x", pending),
		},
		"a graceful stop does not start it": {given: run(queued, "", "status: StoppedRunFinally"), want: run(managed, "", "status: Cancelled")},
		"an inline template is merged over the run's": {
			given: run(queued, "", inline+", taskRunTemplate: {podTemplate: {nodeSelector: {os: linux}}}"),
			want: run(managed, "", moved+", taskRunTemplate: {podTemplate: {nodeSelector: {os: linux}}}, "+pending+
				", taskRunSpecs: [{pipelineTaskName: a, podTemplate: {nodeSelector: {os: linux, arch: x}, hostNetwork: true}}]"),
		},
		"and under an entry in taskRunSpecs": {
			given: run(queued, "", inline+", taskRunSpecs: [{pipelineTaskName: a, serviceAccountName: s, podTemplate: {nodeSelector: {arch: z, disk: ssd}}}]"),
			want: run(managed, "", moved+", "+pending+
				", taskRunSpecs: [{pipelineTaskName: a, serviceAccountName: s, podTemplate: {nodeSelector: {arch: z, disk: ssd}, hostNetwork: true}}]"),
		},
		"by its v1beta1 name": {
			version: "v1beta1", given: run(queued, "", inline),
			want: run(managed, "", moved+", "+pending+", taskRunSpecs: [{pipelineTaskName: a, taskPodTemplate: {nodeSelector: {arch: x}, hostNetwork: true}}]"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(create(intake.Policy{QueueName: c.queueName}, intake.Submission{APIVersion: c.version, JSON: c.given})).To(MatchJSON(c.want))
		})
	}
}

func TestCreateRefuses(t *testing.T) {
	for says, given := range map[string][]byte{
		`[tekqueue.dev/on-eviction]: Unsupported value: "stop"`: run(queued, "tekqueue.dev/on-eviction: stop", ""),
		"[tekqueue.dev/arch-param]":                             run(queued, "tekqueue.dev/arch-param: a b", ""),
		"[tekqueue.dev/ordered-workspaces]":                     run(queued, `tekqueue.dev/ordered-workspaces: "a,,b"`, ""),
		"exponent":                                              run(queued, "", `taskRunTemplate: {podTemplate: {volumes: [{emptyDir: {sizeLimit: "1e-999999999"}}]}}`),
		"no such annotation":                                    run(queued, "tekqueue.dev/arch-params: a", ""),
		"requests-cpu]":                                         run(queued, `kueue.konflux-ci.dev/requests-cpu: "-1"`, ""),
		"requests-vm]":                                          run(queued, `kueue.konflux-ci.dev/requests-vm: "1e999999999"`, ""),
		"metadata.labels[kueue.x-k8s.io/queue-name]":            run("kueue.x-k8s.io/queue-name: Not_A_Name", "", ""),
		`tasks[0].taskSpec.podTemplate: unknown field "nodeSelectors"`: run(queued, "", "pipelineSpec: {tasks: [{taskSpec: {podTemplate: {nodeSelectors: {}}}}]}"),
	} {
		_, err := create(intake.Policy{}, intake.Submission{JSON: given})
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(says)))
	}
}

func TestUpdate(t *testing.T) {
	const placed, other = "tekqueue.dev/placement: p", `kueue.x-k8s.io/queue-name: other, tekqueue.dev/managed: "true"`
	waiting, running := run(managed, "", pending), run(managed, placed, "")
	for name, c := range map[string][3][]byte{
		"clearing Pending":           {waiting, run(managed, "", ""), waiting},
		"lifting a hold":             {run(managed, "tekqueue.dev/held: x", pending), run(managed, "tekqueue.dev/held: x", ""), waiting},
		"cancelling":                 {waiting, run(managed, "", "status: Cancelled"), run(managed, "", "status: Cancelled")},
		"stopping a queued run":      {waiting, run(managed, "", "status: CancelledRunFinally"), run(managed, "", "status: Cancelled")},
		"stopping a started run":     {running, run(managed, placed, "status: StoppedRunFinally"), run(managed, placed, "status: StoppedRunFinally")},
		"dropping everything":        {running, run("", "", ""), running},
		"forging state":              {waiting, run(managed, placed, pending), waiting},
		"moving a queued run":        {waiting, run(other, "", pending), run(other, "", pending)},
		"moving a started run":       {running, run(other, placed, ""), running},
		"limiting a started run":     {running, run(managed+`, kueue.x-k8s.io/max-exec-time-seconds: "5"`, placed, ""), running},
		"starting an unmanaged run":  {run("", "", pending), run("", "", ""), run("", "", "")},
		"queueing an unmanaged run":  {run("", "", pending), run(queued, "", pending), run(queued, "", pending)},
		"Tekton writing stale state": {running, run(managed, placed+", tekqueue.dev/paused: x, new: x", ""), run(managed, placed+", new: x", "")},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			patch, err := intake.Update(c[0], c[1])
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(patch.Apply(c[1])).To(MatchJSON(c[2]))
		})
	}
}

func FuzzCreate(f *testing.F) {
	f.Add(run(queued, `kueue.konflux-ci.dev/requests-cpu: "1", tekqueue.dev/ordered-workspaces: "a, b"`, "pipelineSpec: {tasks: [{name: a, taskSpec: {podTemplate: {}}}]}"))
	f.Fuzz(func(t *testing.T, given []byte) {
		once, err := create(intake.Policy{}, intake.Submission{JSON: given})
		if err == nil && !json.Valid(once) {
			t.Fatalf("made %q", once)
		}
	})
}

func BenchmarkCreate(b *testing.B) {
	for _, tasks := range []int{16, 160, 1600} {
		data, _ := json.Marshal(Ladder(tasks, 8).PipelineRun)
		b.Run(fmt.Sprintf("KiB=%d", len(data)>>10), func(b *testing.B) {
			for b.Loop() {
				if _, err := intake.Create(intake.Policy{}, intake.Submission{JSON: data}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
