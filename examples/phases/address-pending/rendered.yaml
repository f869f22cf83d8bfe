---
apiVersion: ipam.cozystack.io/v1alpha1
kind: IPAddress
metadata:
  name: ip-203-0-113-7
spec:
  crossplane:
    resourceRefs: []
status:
  conditions:
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    reason: WatchCircuitClosed
    status: "True"
    type: Responsive
  - lastTransitionTime: "2024-01-01T00:00:00Z"
    message: Class "partner" does not exist or is not configured. Create it, or if
      it exists, do what its Configured condition says.
    reason: ClassNotFound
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
apiVersion: render.crossplane.io/v1beta1
kind: Result
message: 'Pipeline step "judge": Class "partner" does not exist or is not configured.
  Create it, or if it exists, do what its Configured condition says.'
reason: ClassNotFound
severity: Warning
---
apiVersion: render.crossplane.io/v1beta1
kind: Result
message: 'Successfully selected composition: ipaddress'
reason: SelectComposition
severity: Normal
