// Package certs makes, rotates and serves the webhooks' certificate.
package certs

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The names in the shipped manifests.
const (
	secretName           = "tekqueue-webhook-cert"
	serviceName          = "tekqueue-webhook"
	webhookConfiguration = "tekqueue"
	earlyConfiguration   = "before-kueue.tekqueue.dev"
)

// A Keeper serves the certificate from its Secret. It reads the Secret itself,
// because a kubelet can take over a minute to update a mounted one.
type Keeper struct {
	secret   client.ObjectKey
	reader   client.Reader
	dir      string
	current  atomic.Pointer[tls.Certificate]
	injected chan struct{}
}

// NewKeeper is for a controller that is installed in namespace.
func NewKeeper(namespace string) *Keeper {
	return &Keeper{secret: client.ObjectKey{Namespace: namespace, Name: secretName}, injected: make(chan struct{})}
}

// Serve makes a TLS server use the latest certificate.
func (k *Keeper) Serve(config *tls.Config) {
	config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return k.current.Load(), nil }
}

// AddTo starts the rotation with a manager. The serving certificate lasts a year
// and is renewed under the same authority, so that no request fails meanwhile.
func (k *Keeper) AddTo(mgr ctrl.Manager) (err error) {
	k.reader = mgr.GetAPIReader()
	if k.dir, err = os.MkdirTemp("", "tekqueue-cert-"); err != nil {
		return err
	}
	return errors.Join(mgr.Add(k), mgr.AddReadyzCheck("certificate", k.ready), rotator.AddRotator(mgr, &rotator.CertRotator{
		SecretKey: k.secret, CertDir: k.dir, IsReady: k.injected,
		CAName: "tekqueue-ca", CAOrganization: "tekqueue", DNSName: serviceName + "." + k.secret.Namespace + ".svc",
		ServerCertDuration: 365 * 24 * time.Hour,
		Webhooks:           []rotator.WebhookInfo{{Name: webhookConfiguration, Type: rotator.Mutating}, {Name: earlyConfiguration, Type: rotator.Mutating}},
	}))
}

func (k *Keeper) ready(*http.Request) error {
	select {
	case <-k.injected:
		return nil
	default:
		return errors.New("the API server does not trust the certificate yet")
	}
}

// NeedLeaderElection is false, because every replica serves.
func (*Keeper) NeedLeaderElection() bool { return false }

// Start follows the Secret until ctx ends.
func (k *Keeper) Start(ctx context.Context) error {
	defer os.RemoveAll(k.dir)
	for {
		delay := 10 * time.Second
		if err := k.load(ctx); err != nil {
			delay = 500 * time.Millisecond
			ctrl.Log.V(1).Info("No new certificate to serve", "cause", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(delay):
		}
	}
}

func (k *Keeper) load(ctx context.Context) error {
	var secret corev1.Secret
	if err := k.reader.Get(ctx, k.secret, &secret); err != nil {
		return err
	}
	certificate, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return err
	}
	k.current.Store(&certificate)
	// The rotator takes this file as the sign that the certificate is being served.
	return os.WriteFile(filepath.Join(k.dir, corev1.TLSCertKey), nil, 0o600)
}
