# Tekton's defaults and feature flags change the size of its pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tekqueue-read-config
  namespace: tekton-pipelines
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tekqueue-read-config
  namespace: tekton-pipelines
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tekqueue-read-config}
subjects:
  - {kind: ServiceAccount, name: tekqueue-controller, namespace: tekqueue-system}
