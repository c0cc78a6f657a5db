apiVersion: v1
kind: ConfigMap
metadata:
  name: tekqueue-config
  namespace: tekqueue-system
data:
  config.yaml: "{}"
---
# The controller fills this in.
apiVersion: v1
kind: Secret
metadata:
  name: tekqueue-webhook-cert
  namespace: tekqueue-system
---
apiVersion: v1
kind: Service
metadata:
  name: tekqueue-webhook
  namespace: tekqueue-system
  labels: {app.kubernetes.io/name: tekqueue}
spec:
  selector: {app.kubernetes.io/name: tekqueue}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
    - {name: metrics, port: 8443, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tekqueue
  namespace: tekqueue-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: tekqueue}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tekqueue
  namespace: tekqueue-system
  labels: {app.kubernetes.io/name: tekqueue}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: tekqueue}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tekqueue}
    spec:
      serviceAccountName: tekqueue-controller
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: []
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: tekqueue}
      containers:
        - name: controller
          image: ghcr.io/tekqueue/tekqueue:dev
          args:
            - controller
            - --config=/etc/tekqueue/config.yaml
            - --namespace=tekqueue-system
            - --tekton-namespace=tekton-pipelines
          ports:
            - {name: webhook, containerPort: 9443}
            - {name: metrics, containerPort: 8443}
            - {name: health, containerPort: 8081}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            initialDelaySeconds: 15
          # The Service goes on sending requests for a moment after a pod is deleted.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 200m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/tekqueue, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: tekqueue-config}}
        - {name: tmp, emptyDir: {}}
