# Nothing here mentions a queue or a node. The sandbox.tekqueue.dev annotations
# only tell the sandbox's simulated nodes what the steps would have done.
apiVersion: tekton.dev/v1
kind: Pipeline
metadata:
  name: multi-arch
spec:
  params:
    - {name: archs, type: array}
  tasks:
    - name: clone
      taskSpec:
        steps:
          - name: clone
            image: alpine
            script: echo cloning
            computeResources:
              requests: {cpu: 500m, memory: 256Mi}
    - name: build
      runAfter: [clone]
      matrix:
        params:
          - {name: arch, value: "$(params.archs[*])"}
      taskSpec:
        metadata:
          annotations:
            sandbox.tekqueue.dev/duration: 3s
            sandbox.tekqueue.dev/results: '{"image": "built-on-@node"}'
        params:
          - name: arch
        results:
          - name: image
        steps:
          - name: build
            image: alpine
            script: printf 'built-on-%s' "$(uname -m)" > "$(results.image.path)"
            computeResources:
              requests: {cpu: "4", memory: 8Gi}
    - name: manifest
      params:
        - {name: images, value: "$(tasks.build.results.image[*])"}
      taskSpec:
        metadata:
          annotations:
            sandbox.tekqueue.dev/duration: 1s
        params:
          - {name: images, type: array}
        steps:
          - name: push
            image: alpine
            command: [echo]
            args: ["$(params.images[*])"]
            computeResources:
              requests: {cpu: 500m, memory: 256Mi}
