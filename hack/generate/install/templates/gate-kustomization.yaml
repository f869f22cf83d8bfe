# Optional. For Kubernetes {{if eq . "v1"}}1.36 and later{{else}}1.34 and 1.35, with the MutatingAdmissionPolicy feature and its v1beta1 API on{{end}}.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - policy.yaml
