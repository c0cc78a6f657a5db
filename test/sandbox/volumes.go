package sandbox

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// LocalStorageClass makes volumes that stay on the first node that uses them.
// Volumes of the default class can move.
const LocalStorageClass = "local"

const provisionerName = "sandbox.tekqueue.dev/disk"

type provisioner struct{ client.Client }

func (p provisioner) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var claim corev1.PersistentVolumeClaim
	if err := p.Get(ctx, request.NamespacedName, &claim); err != nil || claim.Spec.VolumeName != "" {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	volume := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "pvc-" + string(claim.UID)},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:               claim.Spec.Resources.Requests,
			AccessModes:            claim.Spec.AccessModes,
			StorageClassName:       ptr.Deref(claim.Spec.StorageClassName, ""),
			ClaimRef:               &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/simulated"}},
		},
	}
	if volume.Spec.StorageClassName == LocalStorageClass {
		node := claim.Annotations["volume.kubernetes.io/selected-node"]
		if node == "" {
			return ctrl.Result{}, nil
		}
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
		}}}}
	}
	return ctrl.Result{}, client.IgnoreAlreadyExists(p.Create(ctx, volume))
}
