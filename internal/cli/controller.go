package cli

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"
	"go.uber.org/zap/zapcore"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	webhookserver "sigs.k8s.io/controller-runtime/pkg/webhook"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/internal/config"
	"github.com/tekqueue/tekqueue/internal/controller"
	"github.com/tekqueue/tekqueue/internal/resolve"
	"github.com/tekqueue/tekqueue/internal/webhook"
)

type controllerFlags struct {
	config, kubeconfig, namespace, tektonNamespace string
	webhookAddress, certDir                        string
	metricsAddress, healthAddress                  string
	leaderElect                                    bool
	log                                            zap.Options
}

func newController() *cobra.Command {
	var f controllerFlags
	cmd := &cobra.Command{
		Use:   "controller",
		Short: "Run the controller and its webhooks",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.config, "config", "", "configuration file")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig file (default: $KUBECONFIG, ~/.kube/config or the pod's own)")
	flags.StringVar(&f.namespace, "namespace", "tekqueue-system", "namespace of the leader's lease")
	flags.StringVar(&f.tektonNamespace, "tekton-namespace", resolve.DefaultTektonNamespace, "namespace of Tekton's ConfigMaps")
	flags.BoolVar(&f.leaderElect, "leader-elect", true, "decide only while holding the lease; turn it off for a lone replica only")
	flags.StringVar(&f.webhookAddress, "webhook-bind-address", ":9443", "address of the webhooks")
	flags.StringVar(&f.certDir, "webhook-cert-dir", "", "folder with the webhooks' tls.crt and tls.key")
	flags.StringVar(&f.metricsAddress, "metrics-bind-address", "0", `address of /metrics, or "0" for none`)
	flags.StringVar(&f.healthAddress, "health-probe-bind-address", ":8081", "address of /healthz and /readyz")
	cobra.CheckErr(cmd.MarkFlagRequired("webhook-cert-dir"))
	logFlags := flag.NewFlagSet("", flag.ContinueOnError)
	f.log.BindFlags(logFlags)
	flags.AddGoFlag(logFlags.Lookup("zap-log-level"))
	return cmd
}

func (f *controllerFlags) run(ctx context.Context) error {
	f.log.StacktraceLevel = zapcore.PanicLevel
	log := zap.New(zap.UseFlagOptions(&f.log))
	ctrl.SetLogger(log)
	klog.SetLogger(log)
	configuration, err := config.Load(f.config)
	if err != nil {
		return err
	}
	mgr, err := f.newManager()
	if err != nil {
		return err
	}
	if err := controller.Setup(ctx, mgr, controller.Options{Config: configuration, TektonNamespace: f.tektonNamespace}); err != nil {
		return err
	}
	var self authenticationv1.SelfSubjectReview
	if err := mgr.GetClient().Create(ctx, &self); err != nil {
		return fmt.Errorf("finding the controller's own user name: %w", err)
	}
	// Every replica serves intake, so this cache does not wait for the lease.
	queues, err := mgr.GetCache().GetInformer(ctx, &kueue.LocalQueue{})
	if err != nil {
		return err
	}
	webhook.Register(mgr.GetWebhookServer(), &webhook.Intake{Config: configuration, Cache: mgr.GetCache(), Self: self.Status.UserInfo.Username})
	err = errors.Join(
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("webhooks", mgr.GetWebhookServer().StartedChecker()),
		mgr.AddReadyzCheck("queues", func(*http.Request) error {
			if !queues.HasSynced() {
				return errors.New("the LocalQueues are not read yet")
			}
			return nil
		}))
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func (f *controllerFlags) newManager() (ctrl.Manager, error) {
	host, portText, err := net.SplitHostPort(f.webhookAddress)
	port, portErr := strconv.Atoi(portText)
	if err := cmp.Or(err, portErr); err != nil {
		return nil, fmt.Errorf("--webhook-bind-address: %w", err)
	}
	restConfig, err := kubeconfig(f.kubeconfig).ClientConfig()
	if err != nil {
		return nil, err
	}
	// The API server's priority and fairness does the limiting.
	restConfig.QPS = -1
	scheme, err := controller.NewScheme()
	if err != nil {
		return nil, err
	}
	mgr, err := ctrl.NewManager(restConfig, ctrl.Options{
		Scheme: scheme, Cache: controller.CacheOptions(f.tektonNamespace),
		LeaderElection: f.leaderElect, LeaderElectionID: "tekqueue", LeaderElectionNamespace: f.namespace, LeaderElectionReleaseOnCancel: true,
		WebhookServer:          webhookserver.NewServer(webhookserver.Options{Host: host, Port: port, CertDir: f.certDir}),
		Metrics:                metricsserver.Options{BindAddress: f.metricsAddress},
		HealthProbeBindAddress: f.healthAddress,
	})
	if meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("install Tekton Pipelines and Kueue first: %w", err)
	}
	return mgr, err
}
