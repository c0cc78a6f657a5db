# Has cert-manager issue the certificate, in place of the controller.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - certificate.yaml
patches:
  - target: {kind: MutatingWebhookConfiguration}
    patch: |-
      - {op: add, path: /metadata/annotations, value: {cert-manager.io/inject-ca-from: tekqueue-system/tekqueue-webhook}}
  - target: {kind: Deployment}
    patch: |-
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --webhook-cert-dir=/etc/tekqueue-cert}
      - {op: add, path: /spec/template/spec/containers/0/volumeMounts/-, value: {name: cert, mountPath: /etc/tekqueue-cert, readOnly: true}}
      - {op: add, path: /spec/template/spec/volumes/-, value: {name: cert, secret: {secretName: tekqueue-webhook-cert}}}
