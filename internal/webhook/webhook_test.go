package webhook

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
)

func post(body string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	serve("pods", gatePod)(answer, httptest.NewRequest(http.MethodPost, "/pods", strings.NewReader(body))) //nolint:noctx // It is not sent.
	return answer
}

func TestGatePod(t *testing.T) {
	const task, ours, kueues, mark = `"labels":{"tekton.dev/taskRun":"t"}`, `{"name":"tekqueue.dev/gate"}`, `{"name":"kueue.x-k8s.io/admission"}`, `"kueue.x-k8s.io/pod-suspending-parent":"tekqueue"`
	pod := func(metadata, gates string) string {
		return `{"metadata":{` + metadata + `},"spec":{"schedulingGates":[` + gates + `]}}`
	}
	for name, c := range map[string]struct{ given, want string }{
		"a task's pod":          {pod(task, ""), pod(task+`,"annotations":{`+mark+`}`, ours)},
		"its annotations stay":  {pod(task+`,"annotations":{"a":"b"}`, ""), pod(task+`,"annotations":{"a":"b",`+mark+`}`, ours)},
		"an assistant":          {pod("", ""), pod("", ours)},
		"one that Kueue queued": {pod(task, kueues), pod(task, kueues+","+ours)},
	} {
		g := NewWithT(t)
		var review admissionv1.AdmissionReview
		g.Expect(json.Unmarshal(post(`{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"u","oldObject":null,"object":`+c.given+`}}`).Body.Bytes(), &review)).To(Succeed())
		g.Expect(review.Kind + " " + string(review.Response.UID)).To(Equal("AdmissionReview u"))
		patch, err := jsonpatch.DecodePatch(review.Response.Patch)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(patch.Apply([]byte(c.given))).To(MatchJSON(c.want), name)
	}
}

func TestWhatIsNoReviewIsRefused(t *testing.T) {
	for body, says := range map[string]string{"": "EOF", "{}": "no request", `{"kind":"` + strings.Repeat("x", maxReview) + `"}`: "too large"} {
		NewWithT(t).Expect(post(body)).To(And(HaveHTTPStatus(http.StatusBadRequest), HaveHTTPBody(ContainSubstring(says))))
	}
}
