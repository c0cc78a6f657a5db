apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # Configurations are called in order of name. This one has to come before
  # webhook.pipeline.tekton.dev, which refuses a podTemplate on an inline task.
  name: tekqueue
webhooks:
  - name: intake.tekqueue.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service: {name: tekqueue-webhook, namespace: tekqueue-system, path: /pipelineruns}
    rules:
      - apiGroups: [tekton.dev]
        apiVersions: [v1, v1beta1]
        operations: [CREATE]
        resources: [pipelineruns]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, kueue-system, tekqueue-system]
    matchConditions:
      # A child's parent pays for it, and Tekton must be able to make it while tekqueue is down.
      - name: not-a-managed-child
        expression: >-
          !(object.metadata.?labels['tekqueue.dev/managed'].hasValue() &&
            object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'PipelineRun' && o.?controller.orValue(false)))

  # This is called only for the updates that it might undo. So Cancelled, and
  # Tekton's own writes, go through while tekqueue is down.
  - name: guard.tekqueue.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service: {name: tekqueue-webhook, namespace: tekqueue-system, path: /pipelineruns}
    rules:
      - apiGroups: [tekton.dev]
        apiVersions: [v1, v1beta1]
        operations: [UPDATE]
        resources: [pipelineruns]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, kueue-system, tekqueue-system]
    objectSelector:
      matchExpressions:
        - {key: kueue.x-k8s.io/queue-name, operator: Exists}
    matchConditions:
      - name: not-the-controller
        expression: request.userInfo.username != 'system:serviceaccount:tekqueue-system:tekqueue-controller'
      - name: starts-the-run-or-changes-its-state
        expression: >-
          (oldObject.?spec.status.orValue('') == 'PipelineRunPending' &&
           !(object.?spec.status.orValue('') in ['PipelineRunPending', 'Cancelled'])) ||
          ['kueue.x-k8s.io/queue-name', 'kueue.x-k8s.io/max-exec-time-seconds', 'kueue.x-k8s.io/prebuilt-workload-name',
           'tekqueue.dev/managed', 'tekqueue.dev/hold-tasks', 'tekqueue.dev/run-uid'].exists(key,
            object.metadata.?labels[key].orValue('-') != oldObject.metadata.?labels[key].orValue('-')) ||
          ['tekqueue.dev/held', 'tekqueue.dev/paused', 'tekqueue.dev/placement', 'tekqueue.dev/added-requests',
           'kueue.x-k8s.io/prebuilt-workload-name'].exists(key,
            object.metadata.?annotations[key].orValue('-') != oldObject.metadata.?annotations[key].orValue('-')) ||
          oldObject.metadata.?annotations.orValue({}).exists(key, key.startsWith('kueue.konflux-ci.dev/requests-') &&
            object.metadata.?annotations[key].orValue('-') != oldObject.metadata.annotations[key])

  # These two stand in for config/policy. Policies run first, and leave them nothing to be called for.
  - name: gate.tekqueue.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service: {name: tekqueue-webhook, namespace: tekqueue-system, path: /pods}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, kueue-system, tekqueue-system]
    objectSelector:
      matchExpressions:
        - {key: tekqueue.dev/managed, operator: Exists}
    matchConditions:
      - name: not-gated
        expression: "!object.spec.?schedulingGates.orValue([]).exists(g, g.name == 'tekqueue.dev/gate')"

  # A TaskRun that Tekton fails to create costs a matrix its remaining cells, so this fails open.
  - name: hold.tekqueue.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 2
    clientConfig:
      service: {name: tekqueue-webhook, namespace: tekqueue-system, path: /taskruns}
    rules:
      - apiGroups: [tekton.dev]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [taskruns]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, kueue-system, tekqueue-system]
    objectSelector:
      matchExpressions:
        - {key: tekqueue.dev/hold-tasks, operator: Exists}
    matchConditions:
      - name: not-held
        expression: object.?spec.status.orValue('') == ''
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # This name has to come before kueue-mutating-webhook-configuration, which must see the mark that the gate adds.
  name: before-kueue.tekqueue.dev
webhooks:
  # A pod that this misses is still gated by gate.tekqueue.dev.
  - name: early-gate.tekqueue.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: {name: tekqueue-webhook, namespace: tekqueue-system, path: /pods}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, kueue-system, tekqueue-system]
    objectSelector:
      matchExpressions:
        - {key: tekqueue.dev/managed, operator: Exists}
    matchConditions:
      - name: not-gated
        expression: "!object.spec.?schedulingGates.orValue([]).exists(g, g.name == 'tekqueue.dev/gate')"
