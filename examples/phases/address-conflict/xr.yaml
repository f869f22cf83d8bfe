# Another tenant's Service gets the address's traffic. The binding stays.
apiVersion: ipam.cozystack.io/v1alpha1
kind: IPAddress
metadata:
  name: ip-203-0-113-7
spec:
  className: public
  address: 203.0.113.7
  claimRef: {namespace: tenant-a, name: web, token: k3v9, boundAt: "2025-03-01T09:00:00Z"}
status:
  observed:
    services: [{namespace: tenant-b, name: squatter}]
    unentitled: [{namespace: tenant-b, name: squatter}]
