---
apiVersion: ipam.cozystack.io/v1alpha1
kind: IPAddress
metadata:
  name: cloud-k3v9
spec:
  crossplane:
    resourceRefs:
    - apiVersion: ec2.aws.m.upbound.io/v1beta1
      kind: EIP
      name: cloud-k3v9
      namespace: ipam-system
status:
  boundSince: "2025-03-01T09:00:00Z"
  claim: tenant-a/web
  conditions:
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    reason: WatchCircuitClosed
    status: "True"
    type: Responsive
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    message: The cloud has no address "eipalloc-0a1b", and no other will take its
      place. Recover it at the cloud under that name, or delete the claim and this
      entry. If you recover it under a new id, as on AWS, delete them too and adopt
      it.
    reason: AddressLost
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
  idleSince: "2025-03-01T09:00:00Z"
  lastHolder:
    name: web
    namespace: tenant-a
  phase: Lost
---
apiVersion: ec2.aws.m.upbound.io/v1beta1
kind: EIP
metadata:
  annotations:
    crossplane.io/composition-resource-name: address
    crossplane.io/external-name: eipalloc-0a1b
    crossplane.io/poll-interval: 1m
  labels:
    crossplane.io/composite: cloud-k3v9
  name: cloud-k3v9
  namespace: ipam-system
  ownerReferences:
  - apiVersion: ipam.cozystack.io/v1alpha1
    blockOwnerDeletion: true
    controller: true
    kind: IPAddress
    name: cloud-k3v9
    uid: fe18ad4a-ba07-5eb7-9ce6-0b3cc1b2a0ee
spec:
  forProvider:
    domain: vpc
    region: eu-west-1
    tags:
      ipam-claim: web
      ipam-class: elastic
      ipam-entry: cloud-k3v9
      ipam-namespace: tenant-a
  managementPolicies:
  - Observe
  providerConfigRef:
    kind: ClusterProviderConfig
    name: default
---
apiVersion: render.crossplane.io/v1beta1
kind: Result
message: 'Pipeline step "judge": The cloud has no address "eipalloc-0a1b", and no
  other will take its place. Recover it at the cloud under that name, or delete the
  claim and this entry. If you recover it under a new id, as on AWS, delete them too
  and adopt it.'
reason: AddressLost
severity: Warning
---
apiVersion: render.crossplane.io/v1beta1
kind: Result
message: 'Successfully selected composition: ipaddress'
reason: SelectComposition
severity: Normal
