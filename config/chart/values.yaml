# Empty means ghcr.io/tekqueue/tekqueue at the chart's appVersion.
image: ""
replicas: 2
resources:
  requests: {cpu: 200m, memory: 256Mi}
  limits: {memory: 1Gi}
nodeSelector: {kubernetes.io/os: linux}
tolerations: []

# The controller's configuration file.
config: {}

tektonNamespace: tekton-pipelines
kueueNamespace: kueue-system

# Whether to install the admission policies: true, false, or auto for where the cluster serves them.
policies: auto
# Have cert-manager issue the webhooks' certificate.
certManager: false
# Add a ServiceMonitor, alert rules and a Grafana dashboard.
monitoring: false
