package view

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/tekqueue/tekqueue/internal/slim"
	"github.com/tekqueue/tekqueue/internal/wire"
)

// NewScheme is the scheme for a Reader, in which Tekton's kinds are slim.
func NewScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	return scheme, errors.Join(clientgoscheme.AddToScheme(scheme), kueue.AddToScheme(scheme), slim.AddToScheme(scheme))
}

// NewCache makes a manager's cache fit for a Reader. It keeps only the objects
// of managed runs, and of those only what is read.
func NewCache(ctx context.Context, tektonNamespace string) cache.NewCacheFunc {
	return func(config *rest.Config, options cache.Options) (cache.Cache, error) {
		live, err := wire.NewClient(config, client.Options{Scheme: options.Scheme, Mapper: options.Mapper, HTTPClient: options.HTTPClient})
		if err != nil {
			return nil, err
		}
		f := &filler{live: live, stores: map[*source]toolscache.Store{}}
		options.DefaultTransform, options.NewInformer = trim, f.newInformer
		options.ByObject = map[client.Object]cache.ByObject{&corev1.ConfigMap{}: {Namespaces: map[string]cache.Config{tektonNamespace: {}}}}
		if f.cache, err = cache.New(config, options); err != nil {
			return nil, err
		}
		for _, kind := range Kinds() {
			if err := f.cache.IndexField(ctx, kind, belongsTo, indexKeys); err != nil {
				return nil, err
			}
		}
		return f.cache, f.forgetAsRunsSettle(ctx)
	}
}

// A filler feeds a cache from the sources.
type filler struct {
	live   client.WithWatch
	cache  cache.Cache
	stores map[*source]toolscache.Store
}

func (f *filler) newInformer(usual toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	s := sourceOf(kind)
	if s == nil {
		return toolscache.NewSharedIndexInformer(usual, kind, resync, indexers)
	}
	informer := toolscache.NewSharedIndexInformer(&toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) { return f.list(ctx, s) },
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return f.watch(ctx, s, options)
		},
	}, kind, resync, indexers)
	f.stores[s] = informer.GetStore()
	return informer
}

// awaitRuns holds back the kinds that can be spent until it is known which runs are settled.
func (f *filler) awaitRuns(ctx context.Context, s *source) error {
	if s != taskRunSource && s != podSource {
		return nil
	}
	_, runsErr := f.cache.GetInformer(ctx, runSource.object)
	_, workloadsErr := f.cache.GetInformer(ctx, workloadSource.object)
	return errors.Join(runsErr, workloadsErr)
}

func (f *filler) list(ctx context.Context, s *source) (runtime.Object, error) {
	if err := f.awaitRuns(ctx, s); err != nil {
		return nil, err
	}
	var kept []runtime.Object
	version, err := s.read(ctx, f.live, client.ListOptions{}, func(object client.Object) {
		if !(Reader{f.cache}).isSpent(ctx, object) {
			kept = append(kept, object)
		}
	})
	list := &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: version}}
	return list, errors.Join(err, meta.SetList(list, kept))
}

func (f *filler) watch(ctx context.Context, s *source, options metav1.ListOptions) (watch.Interface, error) {
	if err := f.awaitRuns(ctx, s); err != nil {
		return nil, err
	}
	events, err := f.live.Watch(ctx, s.newList(), &client.ListOptions{Raw: &options, LabelSelector: s.selector})
	if err != nil {
		return nil, err
	}
	return Reader{f.cache}.withoutSpent(ctx, events), nil
}
