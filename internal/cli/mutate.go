package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/tekqueue/tekqueue/internal/config"
	"github.com/tekqueue/tekqueue/internal/intake"
	"github.com/tekqueue/tekqueue/internal/resolve"
)

func newMutate() *cobra.Command {
	var file, dir string
	var submission intake.Submission
	cmd := &cobra.Command{
		Use:   "mutate --pipelinerun-file FILE --config-dir DIR",
		Short: "Print a run as intake would store it",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			configuration, err := config.Load(filepath.Join(dir, "config.yaml"))
			if err != nil {
				return err
			}
			in := cmd.InOrStdin()
			if file != "-" {
				f, err := os.Open(file)
				if err != nil {
					return err
				}
				defer f.Close()
				in = f
			}
			text, err := resolve.ReadText(file, in)
			if err != nil {
				return err
			}
			if err := mutateAll(cmd.OutOrStdout(), configuration, submission, text); err != nil {
				return fmt.Errorf("%s: %w", file, err)
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&file, "pipelinerun-file", "", `file with one or more PipelineRuns, or "-" for stdin`)
	flags.StringVar(&dir, "config-dir", "", "folder that holds config.yaml")
	flags.StringVarP(&submission.Namespace, "namespace", "n", "", "namespace of runs that name none")
	flags.BoolVar(&submission.HasDefaultQueue, "default-queue", false, "assume that the namespace has a LocalQueue named default")
	cobra.CheckErr(cmp.Or(cmd.MarkFlagRequired("pipelinerun-file"), cmd.MarkFlagRequired("config-dir")))
	return cmd
}

func mutateAll(out io.Writer, configuration *config.Config, s intake.Submission, text []byte) error {
	var runs [][]byte
	for documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		var kind metav1.TypeMeta
		if err == nil {
			s.JSON, err = yaml.YAMLToJSON(document)
		}
		if err := cmp.Or(err, json.Unmarshal(s.JSON, &kind)); err != nil {
			return err
		}
		if s.APIVersion = kind.APIVersion; kind.Kind != "PipelineRun" {
			continue
		}
		patch, err := intake.Create(configuration.Intake(), s)
		if err != nil {
			return err
		}
		stored, err := patch.Apply(s.JSON)
		if err == nil {
			stored, err = yaml.JSONToYAML(stored)
		}
		if err != nil {
			return err
		}
		runs = append(runs, stored)
	}
	if runs == nil {
		return errors.New("it holds no PipelineRun")
	}
	_, err := out.Write(bytes.Join(runs, []byte("---\n")))
	return err
}
