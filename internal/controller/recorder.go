package controller

import (
	"context"
	"os"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilwait "k8s.io/apimachinery/pkg/util/wait"
	recordutil "k8s.io/client-go/tools/record/util"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tekqueue/tekqueue/api/v1alpha1"
	"github.com/tekqueue/tekqueue/internal/view"
)

const (
	eventWriters = 4
	// eventBacklog is one for each run of a full cluster. Past it, events are dropped before any run has to wait.
	eventBacklog = 10000
)

// A recorder writes events a few at a time. client-go's starts a request for each
// at once and keeps each for minutes, which takes more memory than the runs do.
type recorder struct {
	client   client.Writer
	instance string
	backlog  chan *eventsv1.Event
}

func newRecorder(c client.Writer) *recorder {
	host, _ := os.Hostname()
	return &recorder{client: c, instance: v1alpha1.FieldManager + "-" + host, backlog: make(chan *eventsv1.Event, eventBacklog)}
}

func (r *recorder) record(run metav1.Object, kind, reason, note string) {
	now := time.Now()
	event := &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: run.GetNamespace(), Name: recordutil.GenerateEventName(run.GetName(), now.UnixNano())},
		Regarding: corev1.ObjectReference{
			APIVersion: view.RunGVK.GroupVersion().String(), Kind: view.RunGVK.Kind, Namespace: run.GetNamespace(), Name: run.GetName(), UID: run.GetUID(),
		},
		EventTime: metav1.NewMicroTime(now), ReportingController: v1alpha1.FieldManager, ReportingInstance: r.instance,
		Type: kind, Reason: reason, Action: reason, Note: note,
	}
	select {
	case r.backlog <- event:
	default:
		ctrl.Log.Info("Dropping an event, since too many wait to be written", "event", client.ObjectKeyFromObject(event), "reason", reason)
	}
}

// Start writes events until ctx ends.
func (r *recorder) Start(ctx context.Context) error {
	var writers sync.WaitGroup
	for range eventWriters {
		writers.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case event := <-r.backlog:
					r.write(ctx, event)
				}
			}
		})
	}
	writers.Wait()
	return nil
}

// write keeps trying for about a minute, which sees out a restart of the API server.
func (r *recorder) write(ctx context.Context, event *eventsv1.Event) {
	err := utilwait.ExponentialBackoffWithContext(ctx, utilwait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Steps: 9}, func(ctx context.Context) (bool, error) {
		err := client.IgnoreAlreadyExists(r.client.Create(ctx, event))
		if isRefusal(err) {
			return false, err
		}
		return err == nil || apierrors.IsNotFound(err), nil
	})
	if err != nil && ctx.Err() == nil && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		ctrl.Log.Error(err, "Writing an event", "event", client.ObjectKeyFromObject(event))
	}
}
