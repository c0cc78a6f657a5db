package webhook

import (
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/tekqueue/tekqueue/internal/metrics"
)

// maxReview has room for two objects of the API server's limit, 3 MiB.
const maxReview = 7 << 20

// serve answers reviews. It scans each once, where admission.Webhook's own ServeHTTP does so four times.
func serve(name string, handle admission.HandlerFunc) http.HandlerFunc {
	hook := &admission.Webhook{Handler: handle}
	return func(w http.ResponseWriter, r *http.Request) {
		review := admissionv1.AdmissionReview{}
		if err := json.UnmarshalRead(http.MaxBytesReader(w, r.Body, maxReview), &review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		if review.Request == nil {
			http.Error(w, "the review has no request", http.StatusBadRequest)
			return
		}
		began := time.Now()
		response := hook.Handle(r.Context(), admission.Request{AdmissionRequest: *review.Request})
		metrics.Handled(name, began)
		review.Request, review.Response = nil, &response.AdmissionResponse
		w.Header().Set("Content-Type", "application/json")
		// The API server has gone if this fails, and has its own timeout.
		_ = jsonv1.NewEncoder(w).Encode(review)
	}
}
