package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tekqueue/tekqueue/internal/doctor"
	"github.com/tekqueue/tekqueue/internal/resolve"
)

func newDoctor() *cobra.Command {
	var connection connection
	var cluster doctor.Cluster
	var output string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check a cluster, and print the fix for each finding",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if output != "text" && output != "json" {
				return fmt.Errorf("--output %q: choose json, text", output)
			}
			restConfig, err := connection.open()
			if err != nil {
				return err
			}
			cluster.Namespace = connection.namespace
			if cluster.Client, err = resolve.NewClient(restConfig, client.Options{}); err != nil {
				return err
			}
			if cluster.Discovery, err = discovery.NewDiscoveryClientForConfig(restConfig); err != nil {
				return err
			}
			findings := cluster.Examine(cmd.Context())
			if output == "json" {
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(findings)
			}
			for i := 0; output == "text" && i < len(findings); i++ {
				fmt.Fprintf(cmd.OutOrStdout(), "%-4s  %s\n", findings[i].Level, printable(findings[i].Text))
				if findings[i].Fix != "" {
					fmt.Fprintf(cmd.OutOrStdout(), "      Fix: %s\n", printable(findings[i].Fix))
				}
			}
			if slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Level == doctor.Fail }) {
				return errors.New("the cluster is not ready")
			}
			return err
		},
	}
	flags := cmd.Flags()
	connection.addFlags(flags, "namespace to try a run in, as a dry run")
	flags.StringVarP(&output, "output", "o", "text", "text or json")
	flags.StringVar(&cluster.TektonNamespace, "tekton-namespace", resolve.DefaultTektonNamespace, "namespace of Tekton's ConfigMaps")
	flags.StringVar(&cluster.KueueNamespace, "kueue-namespace", "kueue-system", "namespace that Kueue runs in")
	return cmd
}
