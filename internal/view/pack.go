package view

import (
	"encoding/json"
	"maps"

	"github.com/klauspost/compress/s2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	workloadfinish "sigs.k8s.io/kueue/pkg/workload/finish"

	"github.com/tekqueue/tekqueue/internal/wire"
)

// packedKey is no valid annotation, so a Workload cannot arrive with it or be written with it.
const packedKey = "packed podSets"

// pack shrinks a Workload that waits or has finished, as most do. Its PodSets are
// rarely read, and take several times the memory as structs.
func pack(wl *kueue.Workload) error {
	if wl.Spec.PodSets == nil || (wl.Status.Admission != nil && !workloadfinish.IsFinished(wl)) {
		return nil
	}
	text, err := json.Marshal(wl.Spec.PodSets)
	if err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&wl.ObjectMeta, packedKey, string(s2.EncodeBetter(nil, text)))
	wl.Spec.PodSets = nil
	return nil
}

// unpacked is the Workload as it was before pack, which it leaves unchanged. It may be nil.
func unpacked(wl *kueue.Workload) (*kueue.Workload, error) {
	if wl == nil || wl.Annotations[packedKey] == "" {
		return wl, nil
	}
	text, err := s2.Decode(nil, []byte(wl.Annotations[packedKey]))
	if err != nil {
		return nil, err
	}
	whole := *wl
	whole.Annotations = maps.Clone(wl.Annotations)
	delete(whole.Annotations, packedKey)
	return &whole, wire.Unmarshal(text, &whole.Spec.PodSets)
}
