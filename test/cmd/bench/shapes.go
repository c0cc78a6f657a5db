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
	run  func() *builder.RunBuilder
}

func task(name string, cpu, units float64, after ...string) *builder.TaskBuilder {
	return builder.Task(name, fmt.Sprint("cpu=", cpu)).Lasts(time.Duration(units * float64(*unit))).After(after...)
}

// imageBuild has one build for each duration. They are separate tasks because
// a simulated matrix has one duration for all of its cells.
func imageBuild(durations ...float64) func() *builder.RunBuilder {
	return func() *builder.RunBuilder {
		tasks, builds := []*builder.TaskBuilder{task("clone", 1.35, 0.5), task("prefetch", 2, 1.5, "clone")}, []string(nil)
		for i, units := range durations {
			builds = append(builds, fmt.Sprint("build-", i))
			tasks = append(tasks, task(builds[i], 7.5, units, "prefetch"), task(fmt.Sprint("clair-", i), 0.7, 2, "index"), task(fmt.Sprint("clamav-", i), 0.6, 4, "index"))
		}
		return builder.Run("", append(tasks, task("index", 0.5, 0.5, builds...), task("sast", 1.1, 2, "index"), task("preflight", 1.1, 1, "index"))...)
	}
}

var shapes = []shape{
	{"four archs, uneven", imageBuild(5, 6, 12, 18)},
	{"two archs", imageBuild(6, 6)},
	{"one arch", imageBuild(6)},
	{"build, then a long test", func() *builder.RunBuilder {
		return builder.Run("", task("clone", 0.5, 1), task("build", 8, 5, "clone"), task("test", 1, 15, "build"))
	}},
	{"prepare, then train", func() *builder.RunBuilder {
		return builder.Run("", task("clone", 0.5, 1), task("prepare", 1, 10, "clone"), task("train", 8, 10, "prepare"))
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
