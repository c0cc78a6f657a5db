# Everything but the admission policies, for Kubernetes before 1.36.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../rbac
  - ../manager
  - ../webhook
