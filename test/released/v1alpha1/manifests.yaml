apiVersion: ipam.cozystack.io/v1alpha1
kind: IPAddressClass
metadata: {name: public}
spec:
  provisioner: metallb.ipam.cozystack.io
  parameters:
    addresses: [203.0.113.1-203.0.113.5, 2001:db8::1-2001:db8::9]
    nodeSelectors: [{matchLabels: {kubernetes.io/os: linux}}]
---
apiVersion: ipam.cozystack.io/v1alpha1
kind: IPAddressClass
metadata: {name: existing}
spec:
  provisioner: metallb.ipam.cozystack.io
  reclaimPolicy: Delete
  parameters: {existingPool: production}
---
apiVersion: ipam.cozystack.io/v1alpha1
kind: IPAddressClass
metadata: {name: routed}
spec:
  provisioner: metallb.ipam.cozystack.io
  parameters: {addresses: [192.0.2.1-192.0.2.9], advertisement: BGP, communities: ['64512:1']}
---
apiVersion: ipam.cozystack.io/v1alpha1
kind: IPAddress
metadata: {name: ip-203-0-113-5}
spec:
  className: public
  address: 203.0.113.5
  claimRef: {namespace: shop, name: expected}
---
apiVersion: ipam.cozystack.io/v1alpha1
kind: IPAddressClaim
metadata: {name: web, namespace: shop}
spec: {className: public}
---
apiVersion: ipam.cozystack.io/v1alpha1
kind: IPAddressClaim
metadata: {name: lost, namespace: shop}
spec: {className: routed}
---
apiVersion: ipam.cozystack.io/v1alpha1
kind: IPAddressClaim
metadata: {name: idle, namespace: shop}
spec: {className: routed}
---
apiVersion: ipam.cozystack.io/v1alpha1
kind: IPAddressClaim
metadata: {name: dual, namespace: shop}
spec: {className: public, family: Dual}
---
apiVersion: ipam.cozystack.io/v1alpha1
kind: IPAddressClaim
metadata: {name: held, namespace: shop}
spec: {className: existing}
---
apiVersion: ipam.cozystack.io/v1alpha1
kind: IPAddressClaim
metadata: {name: held-idle, namespace: shop}
spec: {className: existing}
---
apiVersion: ipam.cozystack.io/v1alpha1
kind: IPAddressClaim
metadata: {name: pending, namespace: shop}
spec: {className: missing}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: shop
  annotations: {ipam.cozystack.io/ip-address-claim: web}
spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata:
  name: held
  namespace: shop
  annotations: {ipam.cozystack.io/ip-address-claim: held}
spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata:
  name: dual
  namespace: shop
  annotations: {ipam.cozystack.io/ip-address-claim: dual}
spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: 80}], ipFamilyPolicy: RequireDualStack}
