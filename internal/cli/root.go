// Package cli is the tekqueue command line.
package cli

import (
	"context"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
)

// New returns the root command. Its streams are cobra's, so tests can replace them.
func New() *cobra.Command {
	root := &cobra.Command{
		Use:           "tekqueue",
		Short:         "Queue Tekton PipelineRuns with Kueue",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(newController(), newPlan(), &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			info, _ := debug.ReadBuildInfo()
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "tekqueue", info.Main.Version, info.GoVersion)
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

func kubeconfig(path string) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
}
