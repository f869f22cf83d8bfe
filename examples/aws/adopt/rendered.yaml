---
apiVersion: ipam.cozystack.io/v1alpha1
kind: IPAddress
metadata:
  name: partner-allowlisted
spec:
  crossplane:
    resourceRefs:
    - apiVersion: ec2.aws.m.upbound.io/v1beta1
      kind: EIP
      name: partner-allowlisted
      namespace: ipam-system
status:
  conditions:
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    reason: WatchCircuitClosed
    status: "True"
    type: Responsive
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    message: Waiting for the cloud's provider to report the address.
    reason: Provisioning
    status: "False"
    type: Bound
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    reason: NoConflict
    status: "False"
    type: Conflict
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    reason: InRange
    status: "True"
    type: InRange
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    reason: Safe
    status: "True"
    type: Safe
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    reason: ReconcileSuccess
    status: "True"
    type: Synced
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    reason: Creating
    status: "False"
    type: Ready
  phase: Pending
---
apiVersion: ec2.aws.m.upbound.io/v1beta1
kind: EIP
metadata:
  annotations:
    crossplane.io/composition-resource-name: address
    crossplane.io/external-name: eipalloc-0a1b2c3d4e5f60718
    crossplane.io/poll-interval: 1m
  labels:
    crossplane.io/composite: partner-allowlisted
  name: partner-allowlisted
  namespace: ipam-system
  ownerReferences:
  - apiVersion: ipam.cozystack.io/v1alpha1
    blockOwnerDeletion: true
    controller: true
    kind: IPAddress
    name: partner-allowlisted
    uid: f843667a-5b8c-5097-b9c7-8daeb72de41a
spec:
  forProvider:
    domain: vpc
    region: eu-west-1
    tags:
      ipam-class: public
      ipam-entry: partner-allowlisted
      team: network
  managementPolicies:
  - Observe
  providerConfigRef:
    kind: ClusterProviderConfig
    name: default
---
apiVersion: render.crossplane.io/v1beta1
kind: Result
message: 'Successfully selected composition: ipaddress'
reason: SelectComposition
severity: Normal
