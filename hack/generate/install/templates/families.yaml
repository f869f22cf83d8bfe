{{template "policy" "ipam-families"}}
spec:
  failurePolicy: Fail
  {{template "match"}}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [services], scope: "*"}
  # The allowlist does not apply: the load balancer does the same whoever edits.
  # It goes by the pinned annotation that the Service had, so dropping the pin is no way round.
  matchConditions:
    - name: pinned
      expression: "'{{AnnotationPinned}}' in oldObject.metadata.?annotations.orValue({})"
  variables:
    - name: pinned
      expression: string(oldObject.metadata.annotations['{{AnnotationPinned}}'])
    - name: namesAnother
      expression: |-
        string(object.metadata.?annotations[?'{{AnnotationClaim}}'].orValue('')).trim() !=
        string(oldObject.metadata.annotations[?'{{AnnotationClaim}}'].orValue('')).trim()
  validations:
    - expression: |-
        !variables.pinned.contains('"fixedFamilies":true') || oldObject.spec.type != 'LoadBalancer' || object.spec.type != 'LoadBalancer' ||
        object.spec.?ipFamilies == oldObject.spec.?ipFamilies ||
        (variables.pinned.contains('"dualStackPin":') && object.spec.?ipFamilyPolicy.orValue('') == 'RequireDualStack') ||
        (variables.namesAnother && object.spec.?ipFamilyPolicy.orValue('') != 'PreferDualStack')
      reason: Forbidden
      message: >-
        spec.ipFamilies and spec.ipFamilyPolicy must go on matching the claim, or the Service loses its address:
        for both families, remove any annotation or spec.loadBalancerIP of your own that asks for the address, and set the claim's spec.family to Dual.
        Then set spec.ipFamilyPolicy to RequireDualStack, which is allowed within seconds of the claim having both addresses.
        Or first detach the address, by removing any annotation {{AnnotationClaim}} or {{AnnotationClass}}
    - expression: |-
        !variables.pinned.contains('"singleStack":true') ||
        object.spec.?ipFamilyPolicy.orValue('') != 'PreferDualStack' || object.spec.?ipFamilyPolicy == oldObject.spec.?ipFamilyPolicy
      reason: Forbidden
      message: >-
        with spec.ipFamilyPolicy PreferDualStack the load balancer would add an address that may be someone else's:
        leave it SingleStack, or first detach the address, by removing any annotation {{AnnotationClaim}} or {{AnnotationClass}}
{{template "binding" "ipam-families"}}
