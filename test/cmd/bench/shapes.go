package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/tekqueue/tekqueue/test/builder"
)

// A shape is a kind of pipeline.
type shape struct {
	name string
	// units is the length of its longest path.
	units float64
	build func(shape) *builder.RunBuilder
}

// unit makes every shape as long as every other, which keeps the control plane's load low and even.
func (s shape) unit() time.Duration { return time.Duration(float64(*length) / s.units) }

func (s shape) run() *builder.RunBuilder { return s.build(s) }

func (s shape) task(name string, cpu, units float64, after ...string) *builder.TaskBuilder {
	return builder.Task(name, fmt.Sprint("cpu=", cpu)).Lasts(time.Duration(units * float64(s.unit()))).After(after...)
}

// imageBuild has one build for each duration. They are separate tasks because
// a simulated matrix has one duration for all of its cells.
func imageBuild(durations ...float64) func(shape) *builder.RunBuilder {
	return func(s shape) *builder.RunBuilder {
		tasks, builds := []*builder.TaskBuilder{s.task("clone", 1.35, 0.5), s.task("prefetch", 2, 1.5, "clone")}, []string(nil)
		for i, units := range durations {
			builds = append(builds, fmt.Sprint("build-", i))
			tasks = append(tasks, s.task(builds[i], 7.5, units, "prefetch"), s.task(fmt.Sprint("clair-", i), 0.7, 2, "index"), s.task(fmt.Sprint("clamav-", i), 0.6, 4, "index"))
		}
		return builder.Run("", append(tasks, s.task("index", 0.5, 0.5, builds...), s.task("sast", 1.1, 2, "index"), s.task("preflight", 1.1, 1, "index"))...)
	}
}

var shapes = []shape{
	{"four archs, uneven", 24.5, imageBuild(5, 6, 12, 18)},
	{"two archs", 12.5, imageBuild(6, 6)},
	{"one arch", 12.5, imageBuild(6)},
	{"build, then a long test", 21, func(s shape) *builder.RunBuilder {
		return builder.Run("", s.task("clone", 0.5, 1), s.task("build", 8, 5, "clone"), s.task("test", 1, 15, "build"))
	}},
	{"prepare, then train", 21, func(s shape) *builder.RunBuilder {
		return builder.Run("", s.task("clone", 0.5, 1), s.task("prepare", 1, 10, "clone"), s.task("train", 8, 10, "prepare"))
	}},
}

// realSized is a run of 16 tasks and about 20 KB.
func realSized(name string) *builder.RunBuilder {
	run := builder.Ladder(16, 1)
	for i := range run.Spec.PipelineSpec.Tasks {
		for j := range run.Spec.PipelineSpec.Tasks[i].TaskSpec.Steps {
			run.Spec.PipelineSpec.Tasks[i].TaskSpec.Steps[j].Script = strings.Repeat("echo a line of some build script\n", 14)
		}
	}
	run.Name = name
	return run
}
