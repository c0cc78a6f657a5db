apiVersion: tekton.dev/v1
kind: PipelineRun
metadata:
  generateName: build-
  labels:
    kueue.x-k8s.io/queue-name: builds
spec:
  pipelineRef:
    name: multi-arch
  params:
    - name: archs
      value: [amd64, arm64, s390x]
