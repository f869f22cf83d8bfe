apiVersion: network.kubesphere.io/v1alpha2
kind: Eip
metadata:
  name: ipam-public-203-0-113-10
  annotations:
    crossplane.io/composition-resource-name: pool-203-0-113-10
  labels:
    crossplane.io/composite: public
spec:
  address: 203.0.113.10-203.0.113.50
  protocol: layer2
  interface: eth0
