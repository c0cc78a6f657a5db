# Holds the TaskRuns of a run whose tasks may wait, so that waiting uses none of their timeout.
# It fails open: a TaskRun that Tekton fails to create costs a matrix its remaining cells.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: tekqueue-hold-taskruns
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - apiGroups: [tekton.dev]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [taskruns]
    objectSelector:
      matchExpressions:
        - {key: tekqueue.dev/hold-tasks, operator: Exists}
  matchConditions:
    - name: not-held
      expression: "object.?spec.status.orValue('') == ''"
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [JSONPatch{op: 'add', path: '/spec/status', value: 'TaskRunPending'}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: tekqueue-hold-taskruns
spec:
  policyName: tekqueue-hold-taskruns
