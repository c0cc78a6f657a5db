apiVersion: tekton.dev/v1
kind: PipelineRun
metadata:
  generateName: train-
  labels:
    kueue.x-k8s.io/queue-name: training
spec:
  pipelineSpec:
    tasks:
      - name: train
        taskSpec:
          steps:
            - name: train
              image: alpine
              script: echo training
              computeResources:
                requests: {cpu: "4", memory: 16Gi}
                limits: {nvidia.com/gpu: "1"}
