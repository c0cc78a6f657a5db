apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - controller.yaml
  - role.yaml
  - tekton.yaml
  - kueue.yaml
  - metrics.yaml
