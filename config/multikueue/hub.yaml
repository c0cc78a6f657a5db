# On a MultiKueue hub, Kueue copies a run's status back from its worker.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tekqueue-kueue-sync-status
rules:
  - apiGroups: [tekton.dev]
    resources: [pipelineruns/status]
    verbs: [get, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tekqueue-kueue-sync-status
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tekqueue-kueue-sync-status}
subjects:
  - {kind: ServiceAccount, name: kueue-controller-manager, namespace: kueue-system}
