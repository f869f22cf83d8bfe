apiVersion: meta.pkg.crossplane.io/v1
kind: Function
metadata:
  name: function-ipam
  annotations:
    friendly-name.meta.crossplane.io: IP Address Management Function
    meta.crossplane.io/license: Apache-2.0
    meta.crossplane.io/description: >-
      Computes address pools, Service pins and bind state for configuration-ipam.
    meta.crossplane.io/readme: |
      The composition function of `configuration-ipam`. For each class, claim and address it
      decides the status, the load balancer's pools and the pin that a Service gets.

      Install `configuration-ipam`, which brings it. In a Composition of your own, its
      `Provisioner` input declares a further load balancer: see `docs/custom-backend.md` in the source.
spec:
  capabilities: [composition]
  crossplane:
    version: ">=v2.4.0"
