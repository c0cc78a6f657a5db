package builder

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
)

// RandomRun draws a DAG of tasks t0, t1… and finally tasks f0…, with matrices on
// architecture and on a plain param. No pod needs more than 4 CPUs and 4Gi.
func RandomRun(t *rapid.T, volumes bool) *RunBuilder {
	chance := func(oneIn int) bool { return rapid.IntRange(1, oneIn).Draw(t, "chance") == oneIn }
	draw := func(name string) *TaskBuilder {
		task := Task(name, fmt.Sprintf("cpu=%dm memory=%dMi", 50*rapid.IntRange(0, 80).Draw(t, "cpu"), 128*rapid.IntRange(0, 32).Draw(t, "memory")))
		if chance(3) {
			task.Over("arch", "amd64", "arm64")
		}
		if chance(4) {
			task.Over("n", strings.Fields("1 2 3")[:rapid.IntRange(1, 3).Draw(t, "width")]...)
		}
		if volumes && chance(3) {
			task.Mounts(rapid.SampledFrom([]string{"once", "ordered"}).Draw(t, "workspace"))
		}
		return task
	}
	var tasks, finally []*TaskBuilder
	for i := range rapid.IntRange(1, 7).Draw(t, "tasks") {
		task := draw(fmt.Sprint("t", i))
		for before := range i {
			if chance(3) {
				task.RunAfter = append(task.RunAfter, fmt.Sprint("t", before))
			}
		}
		tasks = append(tasks, task)
	}
	for i := range rapid.IntRange(0, 2).Draw(t, "finally") {
		finally = append(finally, draw(fmt.Sprint("f", i)))
	}
	run := Run("random", tasks...).Finally(finally...)
	if volumes {
		run.Volume("once", corev1.ReadWriteOnce).Volume("ordered", corev1.ReadWriteMany).Annotate(v1alpha1.OrderedWorkspacesAnnotation, "ordered")
	}
	return run
}

// RandomQueue draws a queue on which any RandomRun can be admitted, often only in waves.
func RandomQueue(t *rapid.T) *QueueBuilder {
	quota := func() string {
		return fmt.Sprintf("cpu=%d memory=%dGi", rapid.IntRange(4, 20).Draw(t, "cpu quota"), rapid.IntRange(4, 20).Draw(t, "memory quota"))
	}
	if rapid.Bool().Draw(t, "one flavor") {
		return Queue("anywhere", quota())
	}
	return Queue("arm64", quota(), "amd64", quota())
}

// Ladder is a large run: tasks in layers of ten, each after two of the layer before.
// A width of 1 makes no matrices; any other is four architectures by width/4 values.
func Ladder(tasks, width int) *RunBuilder {
	var built []*TaskBuilder
	for i := range tasks {
		task := Task(fmt.Sprint("t", i), fmt.Sprintf("cpu=%dm memory=%dMi", 100+i*37%900, 64+i*53%900), "cpu=100m")
		if layer := i / 10 * 10; layer > 0 {
			task.After(fmt.Sprint("t", layer-10+i%10), fmt.Sprint("t", layer-10+(i*7+3)%10))
		}
		if width > 1 {
			var values []string
			for n := range width / 4 {
				values = append(values, fmt.Sprint(n))
			}
			task.Over("arch", "amd64", "arm64", "s390x", "ppc64le").Over("n", values...)
		}
		built = append(built, task)
	}
	return Run("ladder", built...)
}
