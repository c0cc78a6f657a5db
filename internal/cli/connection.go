package cli

import (
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// connection finds a cluster as kubectl does.
type connection struct{ kubeconfig, context, namespace string }

func (c *connection) addFlags(flags *pflag.FlagSet, namespaceUsage string) {
	flags.StringVar(&c.kubeconfig, "kubeconfig", "", "kubeconfig file (default: $KUBECONFIG, ~/.kube/config or the pod's own)")
	flags.StringVar(&c.context, "context", "", "kubeconfig context")
	flags.StringVarP(&c.namespace, "namespace", "n", "", namespaceUsage)
}

// open also fills in the context's namespace, if none was given.
func (c *connection) open() (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: c.context})
	config, err := loader.ClientConfig()
	if err == nil && c.namespace == "" {
		c.namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, fmt.Errorf("finding a cluster: %w", err)
	}
	// The API server's priority and fairness does the limiting.
	config.QPS = -1
	return config, nil
}
