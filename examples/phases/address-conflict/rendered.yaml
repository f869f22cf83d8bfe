---
apiVersion: ipam.cozystack.io/v1alpha1
kind: IPAddress
metadata:
  name: ip-203-0-113-7
spec:
  crossplane:
    resourceRefs: []
status:
  boundSince: "2025-03-01T09:00:00Z"
  claim: tenant-a/web
  conditions:
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    reason: WatchCircuitClosed
    status: "True"
    type: Responsive
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    message: Claim tenant-a/web holds the address.
    reason: Bound
    status: "True"
    type: Bound
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    message: Service tenant-b/squatter has the address without its claim. Delete that
      Service, or if it has the address in spec.externalIPs, remove it there.
    reason: AddressConflict
    status: "True"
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
  offenders:
  - name: squatter
    namespace: tenant-b
  phase: Conflict
---
apiVersion: render.crossplane.io/v1beta1
kind: Result
message: 'Pipeline step "judge": Service tenant-b/squatter has the address without
  its claim. Delete that Service, or if it has the address in spec.externalIPs, remove
  it there.'
reason: AddressConflict
severity: Warning
---
apiVersion: render.crossplane.io/v1beta1
kind: Result
message: 'Successfully selected composition: ipaddress'
reason: SelectComposition
severity: Normal
