apiVersion: v1
kind: Namespace
metadata:
  name: tekqueue-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tekqueue-controller
  namespace: tekqueue-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tekqueue-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tekqueue-controller}
subjects:
  - {kind: ServiceAccount, name: tekqueue-controller, namespace: tekqueue-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tekqueue-controller
  namespace: tekqueue-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [tekqueue-webhook-cert]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tekqueue-controller
  namespace: tekqueue-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tekqueue-controller}
subjects:
  - {kind: ServiceAccount, name: tekqueue-controller, namespace: tekqueue-system}
