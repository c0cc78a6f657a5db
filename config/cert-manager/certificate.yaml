apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: tekqueue
  namespace: tekqueue-system
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: tekqueue-webhook
  namespace: tekqueue-system
spec:
  secretName: tekqueue-webhook-cert
  dnsNames: [tekqueue-webhook.tekqueue-system.svc]
  issuerRef: {kind: Issuer, name: tekqueue}
