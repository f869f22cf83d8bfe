apiVersion: v2
name: configuration-ipam
description: Elastic-IP-style addresses for any Kubernetes cluster, as a Crossplane package.
keywords: [crossplane, ipam, loadbalancer, metallb, cilium]
annotations:
  artifacthub.io/license: Apache-2.0
# The XRDs' rules use CEL's IP and CIDR libraries.
kubeVersion: ">=1.31.0-0"
# `make xpkg` sets both from VERSION. appVersion is the tag of the packages.
version: 0.1.0
appVersion: v0.1.0
