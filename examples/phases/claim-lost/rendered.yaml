---
apiVersion: ipam.cozystack.io/v1alpha1
kind: IPAddressClaim
metadata:
  name: web
  namespace: tenant-a
spec:
  crossplane:
    resourceRefs:
    - apiVersion: internal.ipam.cozystack.io/v1alpha1
      kind: ServicePin
      name: web.blue
status:
  address: 203.0.113.7
  addresses:
  - address: 203.0.113.7
    name: ip-203-0-113-7
  className: public
  conditions:
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    reason: WatchCircuitClosed
    status: "True"
    type: Responsive
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    message: IPAddress "ip-203-0-113-7" is gone or no longer this claim's, and no
      other will take its place. Ask an administrator to restore it, or create a new
      claim.
    reason: AddressLost
    status: "False"
    type: Bound
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    message: The claim has no address to attach. Its Bound condition says why.
    reason: NotBound
    status: "False"
    type: Attached
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    reason: ReconcileSuccess
    status: "True"
    type: Synced
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    reason: Creating
    status: "False"
    type: Ready
  phase: Lost
---
apiVersion: internal.ipam.cozystack.io/v1alpha1
kind: ServicePin
metadata:
  annotations:
    crossplane.io/composition-resource-name: pin-blue
  labels:
    crossplane.io/composite: web
  name: web.blue
  namespace: tenant-a
  ownerReferences:
  - apiVersion: ipam.cozystack.io/v1alpha1
    blockOwnerDeletion: true
    controller: true
    kind: IPAddressClaim
    name: web
    uid: 3dce7c5f-3b85-5bd9-9f40-fa6181bbce29
spec:
  action: Unpin
  claim: web
  claimUID: 3dce7c5f-3b85-5bd9-9f40-fa6181bbce29
  claims:
  - web
  service: blue
  warning:
    message: 'Claim "web" is Lost: IPAddress "ip-203-0-113-7" is gone or no longer
      this claim''s, and no other will take its place. Ask an administrator to restore
      it, or create a new claim.'
    reason: NotBound
---
apiVersion: render.crossplane.io/v1beta1
kind: Result
message: 'Pipeline step "bind": IPAddress "ip-203-0-113-7" is gone or no longer this
  claim''s, and no other will take its place. Ask an administrator to restore it,
  or create a new claim.'
reason: AddressLost
severity: Warning
---
apiVersion: render.crossplane.io/v1beta1
kind: Result
message: 'Successfully selected composition: ipaddressclaim'
reason: SelectComposition
severity: Normal
