{{- range .}}{{if .ExistingPool}}
{{template "policy" (print "ipam-pools-" .Name)}}
spec:
  # Fail would block the deletion of anyone's pool while our kinds do not exist.
  failurePolicy: Ignore
  paramKind: {apiVersion: ipam.cozystack.io/v1alpha1, kind: IPAddressClass}
  {{template "match"}}
      - {apiGroups: [{{.ExistingPool.Group}}], apiVersions: ["*"], operations: [DELETE], resources: [{{.ExistingPool.Plural}}], scope: "*"}
  matchConditions:
    - name: not-forced
      expression: oldObject.metadata.?annotations[?'{{AnnotationForce}}'].orValue('') != 'true'
    - name: the-class-reserves-in-it
      expression: |-
        params.spec.provisioner == '{{.Provisioner}}' &&
        params.spec.?parameters.?existingPool.orValue('') == oldObject.metadata.name &&
        params.spec.parameters[?'namespace'].orValue('{{.ExistingPool.DefaultNamespace}}') == request.namespace
  validations:
    - expression: "!('{{FinalizerInUse}}' in params.metadata.?finalizers.orValue([]))"
      reason: Forbidden
      messageExpression: >-
        'IPAddressClass ' + params.metadata.name + ' has addresses reserved in this pool, which other Services could get once it is made again:
        edit the pool in place, or annotate it with {{AnnotationForce}}=true to delete it anyway'
{{template "binding" (print "ipam-pools-" .Name)}}
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
{{- end}}{{end}}
