package resolve

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	resolutionv1beta1 "github.com/tektoncd/pipeline/pkg/apis/resolution/v1beta1"
	"github.com/tektoncd/pipeline/pkg/resolution/common"
	"github.com/tektoncd/pipeline/pkg/resolution/resource"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"
	"knative.dev/pkg/kmeta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
)

// A resolver reports every fault as text under one reason, so the text is all there is to go by.
var transientFault = regexp.MustCompile(`(?i)connection (refused|reset)|timeout|timed out|deadline exceeded|temporar|\bEOF\b|server misbehaving|` +
	`no route to host|network is unreachable|too ?many ?requests|rate limit|service unavailable|bad gateway|internal server error|(status|code|error):? (429|5\d\d)\b`)

// ErrResolverFault marks a resolver's answer that may be different next time.
var ErrResolverFault = errors.New("the resolver failed, and will be asked again")

// remote returns a resolver's answer. The request gets the name that Tekton
// would give it, so Tekton reuses the answer and runs exactly what was sized.
func (c *Cluster) remote(ctx context.Context, ref Ref) ([]byte, error) {
	spec := resolutionv1beta1.ResolutionRequestSpec{Params: ref.Params}
	if tektonv1.RefNameLikeUrl(ref.Name) == nil {
		spec.URL = ref.Name
	}
	name, namespace, err := resource.GetNameAndNamespace(ref.Resolver, c.Run, ref.Requester, c.Run.Namespace, &spec)
	if err != nil {
		return nil, &Failure{Err: err}
	}
	request := &resolutionv1beta1.ResolutionRequest{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	if err := c.Client.Get(ctx, client.ObjectKeyFromObject(request), request); apierrors.IsNotFound(err) {
		request.Spec = spec
		return nil, c.submit(ctx, request, ref.Resolver)
	} else if err != nil {
		return nil, err
	}
	switch result := request.Status.GetCondition(apis.ConditionSucceeded); {
	case result.IsTrue():
		data, err := base64.StdEncoding.DecodeString(request.Status.Data)
		if err != nil {
			return nil, &Failure{Err: err}
		}
		return data, nil
	case !result.IsFalse():
		return nil, ErrPending
	case result.Reason == common.ReasonResolutionTimedOut || transientFault.MatchString(result.Message):
		// Tekton would reuse the failed request too.
		return nil, errors.Join(fmt.Errorf("%w: %s", ErrResolverFault, result.Message), client.IgnoreNotFound(c.Client.Delete(ctx, request)))
	default:
		return nil, &Failure{Err: errors.New(result.Message)}
	}
}

func (c *Cluster) submit(ctx context.Context, request *resolutionv1beta1.ResolutionRequest, resolver string) error {
	request.Labels = map[string]string{common.LabelKeyResolverType: resolver, v1alpha1.ManagedLabel: "true"}
	if c.Run.UID != "" {
		request.OwnerReferences = []metav1.OwnerReference{*kmeta.NewControllerRef(c.Run)}
	}
	switch err := c.Client.Create(ctx, request); {
	case apierrors.IsInvalid(err) || apierrors.IsBadRequest(err):
		return &Failure{Err: err}
	case client.IgnoreAlreadyExists(err) != nil:
		return err
	}
	c.made = append(c.made, request)
	return ErrPending
}

// Cleanup deletes the requests that this Source made and that no run owns.
func (c *Cluster) Cleanup(ctx context.Context) error {
	var errs []error
	for _, request := range c.made {
		if len(request.GetOwnerReferences()) == 0 {
			errs = append(errs, client.IgnoreNotFound(c.Client.Delete(ctx, request)))
		}
	}
	return errors.Join(errs...)
}
