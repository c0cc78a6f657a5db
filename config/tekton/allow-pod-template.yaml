# Optional. Lets tekqueue write the flavors into a run's own pod template as it
# starts the run, which Tekton's webhook otherwise refuses. Pods land on the
# same nodes without it.
#
#   kubectl patch validatingwebhookconfiguration validation.webhook.pipeline.tekton.dev \
#     --patch-file config/tekton/allow-pod-template.yaml
webhooks:
  - name: validation.webhook.pipeline.tekton.dev
    matchConditions:
      - name: not-tekqueue-starting-a-run
        expression: >-
          !(request.userInfo.username == 'system:serviceaccount:tekqueue-system:tekqueue-controller' &&
            request.operation == 'UPDATE' && request.resource.resource == 'pipelineruns' &&
            oldObject.?spec.status.orValue('') == 'PipelineRunPending' && object.?spec.status.orValue('') == '' &&
            [object.spec, oldObject.spec].all(spec, spec.all(key,
              key in ['status', 'taskRunTemplate'] ||
              (key in object.spec && key in oldObject.spec && object.spec[key] == oldObject.spec[key]))) &&
            object.spec.?taskRunTemplate.serviceAccountName.orValue('') == oldObject.spec.?taskRunTemplate.serviceAccountName.orValue(''))
