# Bind this to whatever scrapes /metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tekqueue-metrics-reader
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
