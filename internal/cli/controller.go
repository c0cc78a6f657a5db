package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"strconv"

	"github.com/spf13/cobra"
	"go.uber.org/zap/zapcore"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	webhookserver "sigs.k8s.io/controller-runtime/pkg/webhook"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/internal/certs"
	"github.com/tekqueue/tekqueue/internal/config"
	"github.com/tekqueue/tekqueue/internal/controller"
	"github.com/tekqueue/tekqueue/internal/doctor"
	"github.com/tekqueue/tekqueue/internal/resolve"
	"github.com/tekqueue/tekqueue/internal/view"
	"github.com/tekqueue/tekqueue/internal/webhook"
)

type controllerFlags struct {
	connection
	config, tektonNamespace       string
	webhookAddress, certDir       string
	metricsAddress, healthAddress string
	leaderElect                   bool
	log                           zap.Options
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
	flags.StringVar(&f.namespace, "namespace", "tekqueue-system", "namespace of the leader's lease and the certificate's Secret")
	flags.StringVar(&f.tektonNamespace, "tekton-namespace", resolve.DefaultTektonNamespace, "namespace of Tekton's ConfigMaps")
	flags.BoolVar(&f.leaderElect, "leader-elect", true, "decide only while holding the lease; turn it off for a lone replica only")
	flags.StringVar(&f.webhookAddress, "webhook-bind-address", ":9443", "address of the webhooks")
	flags.StringVar(&f.certDir, "webhook-cert-dir", "", "use tls.crt and tls.key from this folder, and manage no certificates")
	flags.StringVar(&f.metricsAddress, "metrics-bind-address", ":8443", `address of /metrics, which is HTTPS and authenticated, or "0" for none`)
	flags.StringVar(&f.healthAddress, "health-probe-bind-address", ":8081", "address of /healthz and /readyz")
	logFlags := flag.NewFlagSet("", flag.ContinueOnError)
	f.log.BindFlags(logFlags)
	flags.AddGoFlag(logFlags.Lookup("zap-log-level"))
	return cmd
}

func (f *controllerFlags) run(ctx context.Context) error {
	// The heap is nearly all cache, which Go's default would let grow to twice its size.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	f.log.StacktraceLevel = zapcore.PanicLevel
	log := zap.New(zap.UseFlagOptions(&f.log))
	ctrl.SetLogger(log)
	klog.SetLogger(log)
	configuration, err := config.NewWatcher(f.config, log.WithName("config"))
	if err != nil {
		return err
	}
	restConfig, err := f.open()
	if err != nil {
		return err
	}
	versions, self, err := f.preflight(ctx, restConfig)
	if err != nil {
		return err
	}
	mgr, err := f.newManager(ctx, restConfig)
	if err != nil {
		return err
	}
	if err := controller.Setup(mgr, controller.Options{Config: configuration, TektonNamespace: f.tektonNamespace, MaxPodSets: versions.MaxPodSets}); err != nil {
		return err
	}
	// Every replica serves intake, so this cache does not wait for the lease.
	queues, err := mgr.GetCache().GetInformer(ctx, &kueue.LocalQueue{})
	if err != nil {
		return err
	}
	webhook.Register(mgr.GetWebhookServer(), &webhook.Intake{Config: configuration, Cache: mgr.GetCache(), Self: self})
	err = errors.Join(
		mgr.Add(configuration),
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

// preflight refuses a cluster that is too old, and finds the controller's own user name.
func (f *controllerFlags) preflight(ctx context.Context, restConfig *rest.Config) (versions doctor.Versions, self string, err error) {
	live, clientErr := resolve.NewClient(restConfig, client.Options{})
	server, discoveryErr := discovery.NewDiscoveryClientForConfig(restConfig)
	if err := cmp.Or(clientErr, discoveryErr); err != nil {
		return versions, "", err
	}
	if versions, err = doctor.ReadVersions(ctx, live, server, f.tektonNamespace); err != nil {
		return versions, "", err
	}
	var review authenticationv1.SelfSubjectReview
	err = cmp.Or(versions.Err(), live.Create(ctx, &review))
	return versions, review.Status.UserInfo.Username, err
}

func (f *controllerFlags) newManager(ctx context.Context, restConfig *rest.Config) (ctrl.Manager, error) {
	host, portText, err := net.SplitHostPort(f.webhookAddress)
	port, portErr := strconv.Atoi(portText)
	if err := cmp.Or(err, portErr); err != nil {
		return nil, fmt.Errorf("--webhook-bind-address: %w", err)
	}
	scheme, err := view.NewScheme()
	if err != nil {
		return nil, err
	}
	var serve []func(*tls.Config)
	keeper := certs.NewKeeper(f.namespace)
	if f.certDir == "" {
		serve = append(serve, keeper.Serve)
	}
	mgr, err := ctrl.NewManager(restConfig, ctrl.Options{
		Scheme: scheme, NewCache: view.NewCache(ctx, f.tektonNamespace),
		LeaderElection: f.leaderElect, LeaderElectionID: "tekqueue", LeaderElectionNamespace: f.namespace, LeaderElectionReleaseOnCancel: true,
		WebhookServer: webhookserver.NewServer(webhookserver.Options{Host: host, Port: port, CertDir: f.certDir, TLSOpts: serve}),
		Metrics: metricsserver.Options{
			BindAddress: f.metricsAddress, SecureServing: true, FilterProvider: filters.WithAuthenticationAndAuthorization, CertDir: f.certDir, TLSOpts: serve,
		},
		HealthProbeBindAddress: f.healthAddress,
	})
	if err == nil && f.certDir == "" {
		err = keeper.AddTo(mgr)
	}
	return mgr, err
}
