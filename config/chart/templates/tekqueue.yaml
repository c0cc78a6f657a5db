# Generated from config/ by make generate. Do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tekqueue-controller
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tekqueue-controller
  namespace: {{ .Release.Namespace }}
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - create
  - update
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resourceNames:
  - tekqueue-webhook-cert
  resources:
  - secrets
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tekqueue-read-config
  namespace: {{ .Values.tektonNamespace }}
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tekqueue-controller
rules:
- apiGroups:
  - ""
  resources:
  - limitranges
  - nodes
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingwebhookconfigurations
  verbs:
  - list
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - before-kueue.tekqueue.dev
  - tekqueue
  resources:
  - mutatingwebhookconfigurations
  verbs:
  - get
  - update
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - workloads.kueue.x-k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - clusterqueues
  - cohorts
  - localqueues
  - resourceflavors
  - workloadpriorityclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - workloads
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - workloads/status
  verbs:
  - patch
  - update
- apiGroups:
  - node.k8s.io
  resources:
  - runtimeclasses
  verbs:
  - list
  - watch
- apiGroups:
  - resolution.tekton.dev
  resources:
  - resolutionrequests
  verbs:
  - create
  - delete
  - get
  - list
  - watch
- apiGroups:
  - scheduling.k8s.io
  resources:
  - priorityclasses
  verbs:
  - list
  - watch
- apiGroups:
  - tekton.dev
  resources:
  - pipelineruns
  - taskruns
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - tekton.dev
  resources:
  - pipelineruns/finalizers
  verbs:
  - update
- apiGroups:
  - tekton.dev
  resources:
  - pipelineruns/status
  verbs:
  - patch
- apiGroups:
  - tekton.dev
  resources:
  - pipelines
  - tasks
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    tekqueue.dev/keep: "true"
  name: tekqueue-kueue-read-runs
rules:
- apiGroups:
  - tekton.dev
  resources:
  - pipelineruns
  - taskruns
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tekqueue-metrics-reader
rules:
- nonResourceURLs:
  - /metrics
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tekqueue-controller
  namespace: {{ .Release.Namespace }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tekqueue-controller
subjects:
- kind: ServiceAccount
  name: tekqueue-controller
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tekqueue-read-config
  namespace: {{ .Values.tektonNamespace }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tekqueue-read-config
subjects:
- kind: ServiceAccount
  name: tekqueue-controller
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tekqueue-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tekqueue-controller
subjects:
- kind: ServiceAccount
  name: tekqueue-controller
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    tekqueue.dev/keep: "true"
  name: tekqueue-kueue-read-runs
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tekqueue-kueue-read-runs
subjects:
- kind: ServiceAccount
  name: kueue-controller-manager
  namespace: {{ .Values.kueueNamespace }}
---
apiVersion: v1
data:
  config.yaml: {{ toYaml .Values.config | quote }}
kind: ConfigMap
metadata:
  name: tekqueue-config
  namespace: {{ .Release.Namespace }}
---
apiVersion: v1
kind: Secret
metadata:
  name: tekqueue-webhook-cert
  namespace: {{ .Release.Namespace }}
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: tekqueue
  name: tekqueue-webhook
  namespace: {{ .Release.Namespace }}
spec:
  ports:
  - name: webhook
    port: 443
    targetPort: webhook
  - name: metrics
    port: 8443
    targetPort: metrics
  selector:
    app.kubernetes.io/name: tekqueue
---
{{- if .Values.certManager }}
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: tekqueue
  name: tekqueue
  namespace: {{ .Release.Namespace }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: tekqueue
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tekqueue
    spec:
      containers:
      - args:
        - controller
        - --config=/etc/tekqueue/config.yaml
        - --namespace={{ .Release.Namespace }}
        - --tekton-namespace={{ .Values.tektonNamespace }}
        - --webhook-cert-dir=/etc/tekqueue-cert
        image: {{ .Values.image | default (print "ghcr.io/tekqueue/tekqueue:" .Chart.AppVersion) | quote }}
        lifecycle:
          preStop:
            sleep:
              seconds: 5
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
          initialDelaySeconds: 15
        name: controller
        ports:
        - containerPort: 9443
          name: webhook
        - containerPort: 8443
          name: metrics
        - containerPort: 8081
          name: health
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 2
        resources: {{ toJson .Values.resources }}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /etc/tekqueue
          name: config
          readOnly: true
        - mountPath: /tmp
          name: tmp
        - mountPath: /etc/tekqueue-cert
          name: cert
          readOnly: true
      nodeSelector: {{ toJson .Values.nodeSelector }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: tekqueue-controller
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: tekqueue
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - configMap:
          name: tekqueue-config
        name: config
      - emptyDir: {}
        name: tmp
      - name: cert
        secret:
          secretName: tekqueue-webhook-cert
{{- else }}
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: tekqueue
  name: tekqueue
  namespace: {{ .Release.Namespace }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: tekqueue
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tekqueue
    spec:
      containers:
      - args:
        - controller
        - --config=/etc/tekqueue/config.yaml
        - --namespace={{ .Release.Namespace }}
        - --tekton-namespace={{ .Values.tektonNamespace }}
        image: {{ .Values.image | default (print "ghcr.io/tekqueue/tekqueue:" .Chart.AppVersion) | quote }}
        lifecycle:
          preStop:
            sleep:
              seconds: 5
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
          initialDelaySeconds: 15
        name: controller
        ports:
        - containerPort: 9443
          name: webhook
        - containerPort: 8443
          name: metrics
        - containerPort: 8081
          name: health
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 2
        resources: {{ toJson .Values.resources }}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /etc/tekqueue
          name: config
          readOnly: true
        - mountPath: /tmp
          name: tmp
      nodeSelector: {{ toJson .Values.nodeSelector }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: tekqueue-controller
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: tekqueue
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - configMap:
          name: tekqueue-config
        name: config
      - emptyDir: {}
        name: tmp
{{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tekqueue
  namespace: {{ .Release.Namespace }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: tekqueue
---
{{- if .Values.certManager }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/tekqueue-webhook
  name: before-kueue.tekqueue.dev
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: tekqueue-webhook
      namespace: {{ .Release.Namespace }}
      path: /pods
  failurePolicy: Ignore
  matchConditions:
  - expression: '!object.spec.?schedulingGates.orValue([]).exists(g, g.name == ''tekqueue.dev/gate'')'
    name: not-gated
  name: early-gate.tekqueue.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - {{ .Values.kueueNamespace }}
      - {{ .Release.Namespace }}
  objectSelector:
    matchExpressions:
    - key: tekqueue.dev/managed
      operator: Exists
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
  sideEffects: None
  timeoutSeconds: 5
{{- else }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: before-kueue.tekqueue.dev
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: tekqueue-webhook
      namespace: {{ .Release.Namespace }}
      path: /pods
  failurePolicy: Ignore
  matchConditions:
  - expression: '!object.spec.?schedulingGates.orValue([]).exists(g, g.name == ''tekqueue.dev/gate'')'
    name: not-gated
  name: early-gate.tekqueue.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - {{ .Values.kueueNamespace }}
      - {{ .Release.Namespace }}
  objectSelector:
    matchExpressions:
    - key: tekqueue.dev/managed
      operator: Exists
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
  sideEffects: None
  timeoutSeconds: 5
{{- end }}
---
{{- if .Values.certManager }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/tekqueue-webhook
  name: tekqueue
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: tekqueue-webhook
      namespace: {{ .Release.Namespace }}
      path: /pipelineruns
  failurePolicy: Fail
  matchConditions:
  - expression: |-
      !(object.metadata.?labels['tekqueue.dev/managed'].hasValue() &&

        object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'PipelineRun' && o.?controller.orValue(false)))
    name: not-a-managed-child
  name: intake.tekqueue.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - {{ .Values.kueueNamespace }}
      - {{ .Release.Namespace }}
  rules:
  - apiGroups:
    - tekton.dev
    apiVersions:
    - v1
    - v1beta1
    operations:
    - CREATE
    resources:
    - pipelineruns
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: tekqueue-webhook
      namespace: {{ .Release.Namespace }}
      path: /pipelineruns
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:tekqueue-controller'
    name: not-the-controller
  - expression: |-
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
    name: starts-the-run-or-changes-its-state
  name: guard.tekqueue.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - {{ .Values.kueueNamespace }}
      - {{ .Release.Namespace }}
  objectSelector:
    matchExpressions:
    - key: kueue.x-k8s.io/queue-name
      operator: Exists
  rules:
  - apiGroups:
    - tekton.dev
    apiVersions:
    - v1
    - v1beta1
    operations:
    - UPDATE
    resources:
    - pipelineruns
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: tekqueue-webhook
      namespace: {{ .Release.Namespace }}
      path: /pods
  failurePolicy: Fail
  matchConditions:
  - expression: '!object.spec.?schedulingGates.orValue([]).exists(g, g.name == ''tekqueue.dev/gate'')'
    name: not-gated
  name: gate.tekqueue.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - {{ .Values.kueueNamespace }}
      - {{ .Release.Namespace }}
  objectSelector:
    matchExpressions:
    - key: tekqueue.dev/managed
      operator: Exists
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: tekqueue-webhook
      namespace: {{ .Release.Namespace }}
      path: /taskruns
  failurePolicy: Ignore
  matchConditions:
  - expression: object.?spec.status.orValue('') == ''
    name: not-held
  name: hold.tekqueue.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - {{ .Values.kueueNamespace }}
      - {{ .Release.Namespace }}
  objectSelector:
    matchExpressions:
    - key: tekqueue.dev/hold-tasks
      operator: Exists
  rules:
  - apiGroups:
    - tekton.dev
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - taskruns
  sideEffects: None
  timeoutSeconds: 2
{{- else }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: tekqueue
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: tekqueue-webhook
      namespace: {{ .Release.Namespace }}
      path: /pipelineruns
  failurePolicy: Fail
  matchConditions:
  - expression: |-
      !(object.metadata.?labels['tekqueue.dev/managed'].hasValue() &&

        object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'PipelineRun' && o.?controller.orValue(false)))
    name: not-a-managed-child
  name: intake.tekqueue.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - {{ .Values.kueueNamespace }}
      - {{ .Release.Namespace }}
  rules:
  - apiGroups:
    - tekton.dev
    apiVersions:
    - v1
    - v1beta1
    operations:
    - CREATE
    resources:
    - pipelineruns
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: tekqueue-webhook
      namespace: {{ .Release.Namespace }}
      path: /pipelineruns
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:tekqueue-controller'
    name: not-the-controller
  - expression: |-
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
    name: starts-the-run-or-changes-its-state
  name: guard.tekqueue.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - {{ .Values.kueueNamespace }}
      - {{ .Release.Namespace }}
  objectSelector:
    matchExpressions:
    - key: kueue.x-k8s.io/queue-name
      operator: Exists
  rules:
  - apiGroups:
    - tekton.dev
    apiVersions:
    - v1
    - v1beta1
    operations:
    - UPDATE
    resources:
    - pipelineruns
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: tekqueue-webhook
      namespace: {{ .Release.Namespace }}
      path: /pods
  failurePolicy: Fail
  matchConditions:
  - expression: '!object.spec.?schedulingGates.orValue([]).exists(g, g.name == ''tekqueue.dev/gate'')'
    name: not-gated
  name: gate.tekqueue.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - {{ .Values.kueueNamespace }}
      - {{ .Release.Namespace }}
  objectSelector:
    matchExpressions:
    - key: tekqueue.dev/managed
      operator: Exists
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: tekqueue-webhook
      namespace: {{ .Release.Namespace }}
      path: /taskruns
  failurePolicy: Ignore
  matchConditions:
  - expression: object.?spec.status.orValue('') == ''
    name: not-held
  name: hold.tekqueue.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - {{ .Values.kueueNamespace }}
      - {{ .Release.Namespace }}
  objectSelector:
    matchExpressions:
    - key: tekqueue.dev/hold-tasks
      operator: Exists
  rules:
  - apiGroups:
    - tekton.dev
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - taskruns
  sideEffects: None
  timeoutSeconds: 2
{{- end }}
---
{{- if or (eq (toString .Values.policies) "true") (and (eq (toString .Values.policies) "auto") (.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy")) }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: tekqueue-gate-pods
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: '!object.spec.?schedulingGates.orValue([]).exists(g, g.name == ''tekqueue.dev/gate'')'
    name: not-gated
  matchConstraints:
    objectSelector:
      matchExpressions:
      - key: tekqueue.dev/managed
        operator: Exists
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - pods
  mutations:
  - jsonPatch:
      expression: 'has(object.spec.schedulingGates) ? [JSONPatch{op: ''add'', path:
        ''/spec/schedulingGates/-'', value: {''name'': ''tekqueue.dev/gate''}}] :
        [JSONPatch{op: ''add'', path: ''/spec/schedulingGates'', value: [{''name'':
        ''tekqueue.dev/gate''}]}]'
    patchType: JSONPatch
  - jsonPatch:
      expression: '!(''tekton.dev/taskRun'' in object.metadata.labels) ? [] : has(object.metadata.annotations)
        ? [JSONPatch{op: ''add'', path: ''/metadata/annotations/kueue.x-k8s.io~1pod-suspending-parent'',
        value: ''tekqueue''}] : [JSONPatch{op: ''add'', path: ''/metadata/annotations'',
        value: {''kueue.x-k8s.io/pod-suspending-parent'': ''tekqueue''}}]'
    patchType: JSONPatch
  reinvocationPolicy: Never
{{- end }}
---
{{- if or (eq (toString .Values.policies) "true") (and (eq (toString .Values.policies) "auto") (.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy")) }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: tekqueue-hold-taskruns
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: object.?spec.status.orValue('') == ''
    name: not-held
  matchConstraints:
    objectSelector:
      matchExpressions:
      - key: tekqueue.dev/hold-tasks
        operator: Exists
    resourceRules:
    - apiGroups:
      - tekton.dev
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - taskruns
  mutations:
  - jsonPatch:
      expression: '[JSONPatch{op: ''add'', path: ''/spec/status'', value: ''TaskRunPending''}]'
    patchType: JSONPatch
  reinvocationPolicy: Never
{{- end }}
---
{{- if or (eq (toString .Values.policies) "true") (and (eq (toString .Values.policies) "auto") (.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy")) }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: tekqueue-gate-pods
spec:
  policyName: tekqueue-gate-pods
{{- end }}
---
{{- if or (eq (toString .Values.policies) "true") (and (eq (toString .Values.policies) "auto") (.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy")) }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: tekqueue-hold-taskruns
spec:
  policyName: tekqueue-hold-taskruns
{{- end }}
---
{{- if .Values.certManager }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: tekqueue-webhook
  namespace: {{ .Release.Namespace }}
spec:
  dnsNames:
  - tekqueue-webhook.{{ .Release.Namespace }}.svc
  issuerRef:
    kind: Issuer
    name: tekqueue
  secretName: tekqueue-webhook-cert
{{- end }}
---
{{- if .Values.certManager }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: tekqueue
  namespace: {{ .Release.Namespace }}
spec:
  selfSigned: {}
{{- end }}
---
{{- if .Values.monitoring }}
apiVersion: v1
data:
  dashboard.json: |
    {
      "title": "tekqueue",
      "uid": "tekqueue",
      "schemaVersion": 39,
      "templating": {"list": [{"name": "source", "type": "datasource", "query": "prometheus"}]},
      "panels": [
        {"type": "timeseries", "title": "Runs by state", "datasource": {"type": "prometheus", "uid": "${source}"}, "gridPos": {"x": 0, "y": 0, "w": 12, "h": 8}, "fieldConfig": {"defaults": {"unit": "short"}}, "targets": [{"refId": "A", "expr": "sum by (state) (tekqueue_runs)"}]},
        {"type": "timeseries", "title": "Wait to start, median and 90th percentile", "datasource": {"type": "prometheus", "uid": "${source}"}, "gridPos": {"x": 12, "y": 0, "w": 12, "h": 8}, "fieldConfig": {"defaults": {"unit": "s"}}, "targets": [{"refId": "A", "expr": "histogram_quantile(0.5, sum by (cluster_queue, le) (rate(tekqueue_wait_seconds_bucket[$__rate_interval])))"}, {"refId": "B", "expr": "histogram_quantile(0.9, sum by (cluster_queue, le) (rate(tekqueue_wait_seconds_bucket[$__rate_interval])))"}]},
        {"type": "timeseries", "title": "Share of reserved quota in use", "datasource": {"type": "prometheus", "uid": "${source}"}, "gridPos": {"x": 0, "y": 8, "w": 12, "h": 8}, "fieldConfig": {"defaults": {"unit": "percentunit"}}, "targets": [{"refId": "A", "expr": "sum by (flavor, resource) (tekqueue_used) / (sum by (flavor, resource) (tekqueue_reserved) > 0.0005)"}]},
        {"type": "timeseries", "title": "Held TaskRuns", "datasource": {"type": "prometheus", "uid": "${source}"}, "gridPos": {"x": 12, "y": 8, "w": 12, "h": 8}, "fieldConfig": {"defaults": {"unit": "short"}}, "targets": [{"refId": "A", "expr": "sum by (reason) (tekqueue_held_taskruns)"}]},
        {"type": "timeseries", "title": "Pauses", "datasource": {"type": "prometheus", "uid": "${source}"}, "gridPos": {"x": 0, "y": 16, "w": 12, "h": 8}, "fieldConfig": {"defaults": {"unit": "short"}}, "targets": [{"refId": "A", "expr": "sum by (reason) (increase(tekqueue_pauses_total[$__rate_interval]))"}]},
        {"type": "timeseries", "title": "Rule failures", "datasource": {"type": "prometheus", "uid": "${source}"}, "gridPos": {"x": 12, "y": 16, "w": 12, "h": 8}, "fieldConfig": {"defaults": {"unit": "short"}}, "targets": [{"refId": "A", "expr": "sum(increase(tekqueue_rule_evaluations_total{result=\"failure\"}[$__rate_interval]))"}]},
        {"type": "timeseries", "title": "Planning, 99th percentile", "datasource": {"type": "prometheus", "uid": "${source}"}, "gridPos": {"x": 0, "y": 24, "w": 12, "h": 8}, "fieldConfig": {"defaults": {"unit": "s"}}, "targets": [{"refId": "A", "expr": "histogram_quantile(0.99, sum by (le) (rate(tekqueue_plan_duration_seconds_bucket[$__rate_interval])))"}]},
        {"type": "timeseries", "title": "Webhooks, 99th percentile", "datasource": {"type": "prometheus", "uid": "${source}"}, "gridPos": {"x": 12, "y": 24, "w": 12, "h": 8}, "fieldConfig": {"defaults": {"unit": "s"}}, "targets": [{"refId": "A", "expr": "histogram_quantile(0.99, sum by (webhook, le) (rate(tekqueue_webhook_duration_seconds_bucket[$__rate_interval])))"}]}
      ]
    }
kind: ConfigMap
metadata:
  labels:
    grafana_dashboard: "1"
  name: tekqueue-dashboard
  namespace: {{ .Release.Namespace }}
{{- end }}
---
{{- if .Values.monitoring }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: tekqueue
  namespace: {{ .Release.Namespace }}
spec:
  groups:
  - name: tekqueue
    rules:
    - alert: TekqueueDown
      annotations:
        summary: No replica answers. Runs cannot be created and no gated pod starts.
      expr: absent(up{job="tekqueue-webhook"} == 1)
      for: 2m
      labels:
        severity: critical
    - alert: TekqueueRuleFailing
      annotations:
        summary: A rule cannot be evaluated for some runs
        which are being refused.: ""
      expr: sum(increase(tekqueue_rule_evaluations_total{result="failure"}[10m]))
        > 0
      labels:
        severity: warning
    - alert: TekqueueConfigStale
      annotations:
        summary: The configuration file is bad. A replica that restarts will not come
          up.
      expr: max(tekqueue_config_stale) > 0
      for: 5m
      labels:
        severity: warning
    - alert: TekqueueLongWaits
      annotations:
        summary: One run in ten waits over half an hour to start.
      expr: histogram_quantile(0.9, sum by (cluster_queue, le) (rate(tekqueue_wait_seconds_bucket[30m])))
        > 1800
      for: 15m
      labels:
        severity: warning
{{- end }}
---
{{- if .Values.monitoring }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: tekqueue
  namespace: {{ .Release.Namespace }}
spec:
  endpoints:
  - bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    port: metrics
    scheme: https
    tlsConfig:
      ca:
        secret:
          key: ca.crt
          name: tekqueue-webhook-cert
      serverName: tekqueue-webhook.{{ .Release.Namespace }}.svc
  selector:
    matchLabels:
      app.kubernetes.io/name: tekqueue
{{- end }}
