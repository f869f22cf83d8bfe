---
apiVersion: ipam.cozystack.io/v1alpha1
kind: IPAddress
metadata:
  name: ip-203-0-113-7
spec:
  crossplane:
    resourceRefs: []
status:
  claim: tenant-a/web
  conditions:
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    reason: WatchCircuitClosed
    status: "True"
    type: Responsive
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    message: The claim was deleted, and the address is kept out of use. Clear spec.claimRef
      to make it Available.
    reason: Retained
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
    reason: Available
    status: "True"
    type: Ready
  lastHolder:
    name: web
    namespace: tenant-a
  phase: Released
  releasedSince: "2025-04-01T17:30:00Z"
---
apiVersion: render.crossplane.io/v1beta1
kind: Result
message: 'Pipeline step "judge": The claim was deleted, and the address is kept out
  of use. Clear spec.claimRef to make it Available.'
reason: Retained
severity: Normal
---
apiVersion: render.crossplane.io/v1beta1
kind: Result
message: 'Successfully selected composition: ipaddress'
reason: SelectComposition
severity: Normal
