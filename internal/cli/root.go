// Package cli is the tekqueue command line.
package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// version is set by make dist. Other builds report their module's.
var version string

// New returns the root command. Its streams are cobra's, so tests can replace them.
func New() *cobra.Command {
	root := &cobra.Command{
		Use:           "tekqueue",
		Short:         "Queue Tekton PipelineRuns with Kueue",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	// As a plugin it is named kubectl-tekqueue or tkn-tekqueue.
	if host, _, isPlugin := strings.Cut(filepath.Base(os.Args[0]), "-tekqueue"); isPlugin {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: host + " tekqueue"}
	}
	root.AddCommand(newController(), newPlan(), newMutate(), newStatus(), newDoctor(), &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			info, _ := debug.ReadBuildInfo()
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "tekqueue", cmp.Or(version, info.Main.Version), info.GoVersion)
			return err
		},
	})
	return root
}

// Run executes a command line, and returns the exit code.
func Run(ctx context.Context, root *cobra.Command) int {
	if err := root.ExecuteContext(ctx); err != nil {
		for line := range strings.Lines(err.Error()) {
			root.PrintErrln("tekqueue:", printable(strings.TrimSuffix(line, "\n")))
		}
		return 1
	}
	return 0
}
