apiVersion: meta.pkg.crossplane.io/v1
kind: Configuration
metadata:
  name: configuration-ipam-gcp
  annotations:
    friendly-name.meta.crossplane.io: IP Address Management for Google Cloud
    meta.crossplane.io/license: Apache-2.0
    meta.crossplane.io/description: configuration-ipam, with the provider that serves Google Cloud addresses.
    meta.crossplane.io/readme: |
      Lets tenants reserve Google Cloud addresses, keep them and move them between
      LoadBalancer Services. It installs `configuration-ipam` and the cloud's provider, and
      activates the one managed kind that it needs.

      Give the provider a `ClusterProviderConfig`, and create an `IPAddressClass` with
      `provisioner: gcp.ipam.cozystack.io`. `docs/clouds.md` in the source lists its parameters.

      This backend has run against a stand-in, and not against Google Cloud itself.

      The package alone is not enough: it needs the RBAC, admission policies and runtime
      configs that come with the `configuration-ipam` Helm chart, or with the install
      kustomization. `docs/install.md` in the source has the steps.
spec:
  crossplane:
    version: ">=v2.4.0"
  dependsOn:
    - apiVersion: pkg.crossplane.io/v1
      kind: Configuration
      package: registry.example.com/ipam/configuration-ipam
      version: ">=v0.0.0"
    # The community's build, whose every release can be pulled. Namespaced managed resources came with v2.
    - apiVersion: pkg.crossplane.io/v1
      kind: Provider
      package: xpkg.crossplane.io/crossplane-contrib/provider-gcp-compute
      version: ">=v2.0.0"
