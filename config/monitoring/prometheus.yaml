apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: tekqueue
  namespace: tekqueue-system
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: tekqueue}
  endpoints:
    - port: metrics
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        serverName: tekqueue-webhook.tekqueue-system.svc
        ca:
          secret: {name: tekqueue-webhook-cert, key: ca.crt}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: tekqueue
  namespace: tekqueue-system
spec:
  groups:
    - name: tekqueue
      rules:
        - alert: TekqueueDown
          expr: absent(up{job="tekqueue-webhook"} == 1)
          for: 2m
          labels: {severity: critical}
          annotations: {summary: No replica answers. Runs cannot be created and no gated pod starts.}
        - alert: TekqueueRuleFailing
          expr: sum(increase(tekqueue_rule_evaluations_total{result="failure"}[10m])) > 0
          labels: {severity: warning}
          annotations: {summary: A rule cannot be evaluated for some runs, which are being refused.}
        - alert: TekqueueConfigStale
          expr: max(tekqueue_config_stale) > 0
          for: 5m
          labels: {severity: warning}
          annotations: {summary: The configuration file is bad. A replica that restarts will not come up.}
        - alert: TekqueueLongWaits
          expr: histogram_quantile(0.9, sum by (cluster_queue, le) (rate(tekqueue_wait_seconds_bucket[30m]))) > 1800
          for: 15m
          labels: {severity: warning}
          annotations: {summary: One run in ten waits over half an hour to start.}
