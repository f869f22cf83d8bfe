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
    - apiVersion: internal.ipam.cozystack.io/v1alpha1
      kind: ServicePin
      name: web.green
status:
  address: 203.0.113.7
  addresses:
  - address: 203.0.113.7
    name: ip-203-0-113-7
    since: "2025-03-01T09:00:00Z"
  associatedTo:
    kind: Service
    name: blue
    namespace: tenant-a
  className: public
  conditions:
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    reason: WatchCircuitClosed
    status: "True"
    type: Responsive
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    message: The claim holds 203.0.113.7.
    reason: Bound
    status: "True"
    type: Bound
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    message: The address is on Service blue.
    reason: Attached
    status: "True"
    type: Attached
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    reason: ReconcileSuccess
    status: "True"
    type: Synced
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    reason: Available
    status: "True"
    type: Ready
  phase: Bound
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
  action: Pin
  annotations:
    metallb.io/loadBalancerIPs: 203.0.113.7
  claim: web
  claimUID: 3dce7c5f-3b85-5bd9-9f40-fa6181bbce29
  claims:
  - web
  entries:
  - ip-203-0-113-7
  exclusive: true
  families: SingleStack[]
  fixedFamilies: true
  labels:
    ipam.cozystack.io/class: public
  park:
    metallb.io/loadBalancerIPs: 0.0.0.0
  service: blue
---
apiVersion: internal.ipam.cozystack.io/v1alpha1
kind: ServicePin
metadata:
  annotations:
    crossplane.io/composition-resource-name: pin-green
  labels:
    crossplane.io/composite: web
  name: web.green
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
  service: green
  warning:
    message: Claim "web" is in use by Service "blue", and Service "green" gets the
      address after it. To move the address now, delete Service "blue" or remove its
      annotation ipam.cozystack.io/ip-address-claim.
    reason: ClaimInUse
---
apiVersion: render.crossplane.io/v1beta1
kind: Result
message: 'Pipeline step "bind": The address is on Service blue.'
reason: Attached
severity: Normal
---
apiVersion: render.crossplane.io/v1beta1
kind: Result
message: 'Pipeline step "bind": The claim holds 203.0.113.7.'
reason: Bound
severity: Normal
---
apiVersion: render.crossplane.io/v1beta1
kind: Result
message: 'Successfully selected composition: ipaddressclaim'
reason: SelectComposition
severity: Normal
