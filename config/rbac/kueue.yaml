# Kueue follows a pod's owners up to its PipelineRun, to see that it is already queued.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tekqueue-kueue-read-runs
rules:
  - apiGroups: [tekton.dev]
    resources: [pipelineruns, taskruns]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tekqueue-kueue-read-runs
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tekqueue-kueue-read-runs}
subjects:
  - {kind: ServiceAccount, name: kueue-controller-manager, namespace: kueue-system}
