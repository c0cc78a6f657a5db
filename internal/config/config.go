// Package config reads tekqueue's configuration file.
package config

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/intake"
	"github.com/tekqueue/tekqueue/internal/plan"
	"github.com/tekqueue/tekqueue/internal/rules"
)

// Config is a valid configuration, with its rules compiled.
type Config struct {
	v1alpha1.Configuration
	rules rules.Rules
}

// Intake is the part that intake follows.
func (c *Config) Intake() intake.Policy {
	return intake.Policy{QueueName: c.QueueName, MultiKueue: c.MultiKueueOverride, Rules: c.rules}
}

// Load reads a file. No path means the defaults.
func Load(path string) (*Config, error) {
	config, _, err := load(path)
	return config, err
}

func load(path string) (config *Config, text []byte, err error) {
	if path != "" {
		if text, err = os.ReadFile(path); err != nil {
			return nil, nil, err
		}
	}
	if config, err = Parse(text); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, text, nil
}

// Parse decodes strictly, so that a misspelt key is an error and not a default.
func Parse(text []byte) (*Config, error) {
	configuration, err := decode(text)
	if err != nil {
		return nil, err
	}
	compiled, err := rules.Compile(configuration.CEL.Expressions)
	return &Config{configuration, compiled}, err
}

func decode(text []byte) (v1alpha1.Configuration, error) {
	config := v1alpha1.DefaultConfiguration()
	data, err := yaml.YAMLToJSONStrict(text)
	if err != nil {
		return config, err
	}
	unknown, err := kjson.UnmarshalStrict(data, &config)
	if err := errors.Join(append(unknown, err)...); err != nil {
		return config, err
	}
	var errs field.ErrorList
	if problems := validation.IsDNS1123Subdomain(config.QueueName); config.QueueName != "" && problems != nil {
		errs = append(errs, field.Invalid(field.NewPath("queueName"), config.QueueName, problems[0]))
	}
	if arch := plan.ParseArch(config.DefaultArch); arch != "" {
		config.DefaultArch = arch
	} else if config.DefaultArch != v1alpha1.AnyArch {
		errs = append(errs, field.Invalid(field.NewPath("defaultArch"), config.DefaultArch, `write an architecture such as amd64, or "any"`))
	}
	if !slices.Contains(v1alpha1.EvictionPolicies, config.OnEviction) {
		errs = append(errs, field.NotSupported(field.NewPath("onEviction"), config.OnEviction, v1alpha1.EvictionPolicies))
	}
	if modes := []v1alpha1.Sizing{v1alpha1.SizingDerived, v1alpha1.SizingDeclared}; !slices.Contains(modes, config.Sizing) {
		errs = append(errs, field.NotSupported(field.NewPath("sizing"), config.Sizing, modes))
	}
	return config, errs.ToAggregate()
}
