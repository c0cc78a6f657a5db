package wire_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"

	. "github.com/onsi/gomega"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	resolutionv1beta1 "github.com/tektoncd/pipeline/pkg/apis/resolution/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kjson "sigs.k8s.io/json"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/randfill"

	"github.com/tekqueue/tekqueue/internal/wire"
)

// answering is a client of a server that gives one answer to everything.
func answering(t *testing.T, code int, body *[]byte) client.WithWatch {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_, _ = w.Write(*body)
	}))
	t.Cleanup(server.Close)
	scheme, kinds := runtime.NewScheme(), runtime.NewSchemeBuilder(tektonv1.AddToScheme, resolutionv1beta1.AddToScheme, kueue.AddToScheme)
	NewWithT(t).Expect(kinds.AddToScheme(scheme)).To(Succeed())
	c, err := wire.NewClient(&rest.Config{Host: server.URL, QPS: -1}, client.Options{Scheme: scheme, Mapper: testrestmapper.TestOnlyStaticRESTMapper(scheme)})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return c
}

func TestEveryFieldDecodesAsKubernetesWouldHaveIt(t *testing.T) {
	g := NewWithT(t)
	var body []byte
	c := answering(t, http.StatusOK, &body)
	fill := randfill.NewWithSeed(1).NilChance(0.45).NumElements(1, 1).Funcs(
		func(raw *runtime.RawExtension, _ randfill.Continue) { raw.Raw = []byte(`{"a":[1]}`) },
		func(*metav1.FieldsV1, randfill.Continue) {},
		func(value *tektonv1.ParamValue, c randfill.Continue) {
			*value = *tektonv1.NewStructuredValues("a", c.String(0))
		})
	for _, empty := range []client.Object{
		&tektonv1.PipelineRun{}, &tektonv1.Pipeline{}, &tektonv1.Task{}, &tektonv1.TaskRun{}, &resolutionv1beta1.ResolutionRequest{},
		&kueue.Workload{}, &kueue.ClusterQueue{}, &kueue.LocalQueue{}, &kueue.Cohort{}, &kueue.ResourceFlavor{},
	} {
		for range 30 {
			fresh := func() client.Object { return empty.DeepCopyObject().(client.Object) }
			sent, got, want := fresh(), fresh(), fresh()
			fill.Fill(sent)
			var err error
			body, err = json.Marshal(sent)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(kjson.UnmarshalCaseSensitivePreserveInts(body, want)).To(Succeed())
			got.SetLabels(map[string]string{"left": "over"})
			g.Expect(c.Get(t.Context(), client.ObjectKey{Namespace: "ns", Name: "x"}, got)).To(Succeed())
			g.Expect(reflect.DeepEqual(got, want)).To(BeTrue(), "%T from %s", got, body)
		}
	}
}

func TestAnErrorKeepsItsReasonAndMessage(t *testing.T) {
	body := []byte(`{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Forbidden","code":403,"message":"not you"}`)
	err := answering(t, http.StatusForbidden, &body).List(t.Context(), &kueue.WorkloadList{})
	NewWithT(t).Expect(err).To(And(MatchError("not you"), Satisfy(apierrors.IsForbidden)))
}

func TestWatch(t *testing.T) {
	const first, second = `{"type":"ADDED","object":{"metadata":{"name":"a","labels":{"k":"v"}}}}` + "\n", `{"object":{"metadata":{"name":"b"}},"type":"DELETED"}`
	for stream, want := range map[string][]string{
		first + second:      {"ADDED a map[k:v]", "DELETED b map[]"},
		first + second[:20]: {"ADDED a map[k:v]"},
		first + `{"type":"ERROR","object":{"kind":"Status","status":"Failure","reason":"Expired","code":410}}`: {"ADDED a map[k:v]", "ERROR 410"},
		`{"type":"ADDED","object":{"spec":7}}` + second:                                                        {"ERROR 500"},
	} {
		events, err := answering(t, http.StatusOK, new([]byte(stream))).Watch(t.Context(), &kueue.WorkloadList{})
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		var got []string
		for event := range events.ResultChan() {
			if event.Type == watch.Error {
				got = append(got, fmt.Sprint("ERROR ", event.Object.(*metav1.Status).Code))
			} else {
				wl := event.Object.(*kueue.Workload)
				got = append(got, fmt.Sprint(event.Type, " ", wl.Name, " ", wl.Labels))
			}
		}
		NewWithT(t).Expect(got).To(Equal(want))
	}
}
