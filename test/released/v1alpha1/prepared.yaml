apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: metallb.io/v1beta1
kind: IPAddressPool
metadata: {name: production, namespace: metallb-system}
spec: {addresses: [198.51.100.1-198.51.100.9]}
---
apiVersion: metallb.io/v1beta1
kind: L2Advertisement
metadata: {name: production, namespace: metallb-system}
spec: {ipAddressPools: [production]}
