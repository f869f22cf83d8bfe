---
apiVersion: ipam.cozystack.io/v1alpha1
kind: IPAddress
metadata:
  name: cloud-k3x9q2m7
spec:
  crossplane:
    resourceRefs:
    - apiVersion: network.azure.m.upbound.io/v1beta1
      kind: PublicIP
      name: cloud-k3x9q2m7
      namespace: ipam-system
status:
  boundSince: "2024-01-01T00:00:00Z"
  claim: tenant-a/web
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
  idleSince: "2024-01-01T00:00:00Z"
  lastHolder:
    name: web
    namespace: tenant-a
  phase: Pending
---
apiVersion: network.azure.m.upbound.io/v1beta1
kind: PublicIP
metadata:
  annotations:
    crossplane.io/composition-resource-name: address
    crossplane.io/poll-interval: 1m
  labels:
    crossplane.io/composite: cloud-k3x9q2m7
  name: cloud-k3x9q2m7
  namespace: ipam-system
  ownerReferences:
  - apiVersion: ipam.cozystack.io/v1alpha1
    blockOwnerDeletion: true
    controller: true
    kind: IPAddress
    name: cloud-k3x9q2m7
    uid: a3a40c77-496d-5ba4-8f7d-32a22e4d35ad
spec:
  forProvider:
    allocationMethod: Static
    location: westeurope
    resourceGroupName: public-ips
    sku: Standard
    tags:
      ipam-claim: web
      ipam-class: public
      ipam-namespace: tenant-a
    zones:
    - "1"
    - "2"
    - "3"
  managementPolicies:
  - '*'
  providerConfigRef:
    kind: ClusterProviderConfig
    name: default
---
apiVersion: render.crossplane.io/v1beta1
kind: Result
message: 'Successfully selected composition: ipaddress'
reason: SelectComposition
severity: Normal
