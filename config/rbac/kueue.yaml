# Kueue follows a pod's owners up to its PipelineRun, to see that it is already queued.
# It fails those pods without this role, so uninstalling keeps it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tekqueue-kueue-read-runs
  labels: {tekqueue.dev/keep: "true"}
  annotations: {helm.sh/resource-policy: keep}
rules:
  - apiGroups: [tekton.dev]
    resources: [pipelineruns, taskruns]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tekqueue-kueue-read-runs
  labels: {tekqueue.dev/keep: "true"}
  annotations: {helm.sh/resource-policy: keep}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tekqueue-kueue-read-runs}
subjects:
  - {kind: ServiceAccount, name: kueue-controller-manager, namespace: kueue-system}
