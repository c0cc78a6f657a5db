# Gates the pods of managed runs inside the API server, so that no outage of tekqueue can fail one.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: tekqueue-gate-pods
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
    objectSelector:
      matchExpressions:
        - {key: tekqueue.dev/managed, operator: Exists}
  matchConditions:
    - name: not-gated
      expression: "!object.spec.?schedulingGates.orValue([]).exists(g, g.name == 'tekqueue.dev/gate')"
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          has(object.spec.schedulingGates)
          ? [JSONPatch{op: 'add', path: '/spec/schedulingGates/-', value: {'name': 'tekqueue.dev/gate'}}]
          : [JSONPatch{op: 'add', path: '/spec/schedulingGates', value: [{'name': 'tekqueue.dev/gate'}]}]
    # Without this mark Kueue looks for a pod's TaskRun in its cache, and refuses the pod if that lags, which fails the task.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          !('tekton.dev/taskRun' in object.metadata.labels) ? []
          : has(object.metadata.annotations)
          ? [JSONPatch{op: 'add', path: '/metadata/annotations/kueue.x-k8s.io~1pod-suspending-parent', value: 'tekqueue'}]
          : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {'kueue.x-k8s.io/pod-suspending-parent': 'tekqueue'}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: tekqueue-gate-pods
spec:
  policyName: tekqueue-gate-pods
