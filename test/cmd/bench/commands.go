package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/tekqueue/tekqueue/test/builder"
	"github.com/tekqueue/tekqueue/test/sandbox"
)

// reportCommands times the commands that need no cluster, from the program's start to its exit.
func reportCommands(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "tekqueue-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary, file := filepath.Join(dir, "tekqueue"), filepath.Join(dir, "run.yaml")
	build := exec.CommandContext(ctx, "go", "build", "-o", binary, "./cmd/tekqueue")
	build.Dir, build.Stderr = sandbox.RepoPath("."), os.Stderr
	const config = "queueName: builds\ncel:\n  expressions:\n    - 'annotation(\"tasks\", string(size(pipelineRun.spec.pipelineSpec.tasks)))'\n"
	if err := errors.Join(build.Run(), os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(config), 0o644)); err != nil {
		return err
	}
	mutate := []string{"mutate", "--pipelinerun-file", file, "--config-dir", dir}
	commands := [][]string{{binary, "plan", "-f", file, "-o", "json"}, append([]string{binary}, mutate...)}
	fmt.Printf("\nCommands, in ms (median of %d)\n\n| Tasks | Cells in each | KiB | `plan` | `mutate` | The peer's `mutate` |\n|---|---|---|---|---|---|\n", *repeats)
	if *peer != "" {
		commands = append(commands, append([]string{*peer}, mutate...))
	}
	for _, size := range [][2]int{{10, 1}, {100, 1}, {1000, 1}, {10, 256}, {100, 256}, {1000, 256}} {
		text, err := yaml.Marshal(builder.Ladder(size[0], size[1]).PipelineRun)
		if err := errors.Join(err, os.WriteFile(file, text, 0o644)); err != nil {
			return err
		}
		fmt.Printf("| %d | %d | %d |", size[0], size[1], len(text)>>10)
		for _, command := range commands {
			took, err := timeCommand(ctx, command...)
			if err != nil {
				return err
			}
			fmt.Printf(" %d |", took.Milliseconds())
		}
		fmt.Println()
	}
	return nil
}

// timeCommand gives the median of the repeats.
func timeCommand(ctx context.Context, command ...string) (time.Duration, error) {
	times := make([]time.Duration, *repeats)
	for i := range times {
		var complaint bytes.Buffer
		began, cmd := time.Now(), exec.CommandContext(ctx, command[0], command[1:]...)
		cmd.Stderr = &complaint
		if err := cmd.Run(); err != nil {
			return 0, fmt.Errorf("%s: %w\n%s", cmd, err, &complaint)
		}
		times[i] = time.Since(began)
	}
	return time.Duration(median(times, func(d time.Duration) float64 { return float64(d) })), nil
}
