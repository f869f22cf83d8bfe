{{- $version := "" }}
{{- if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" }}
  {{- $version = "v1/" }}
{{- end }}
{{- $served := or $version (.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy") }}

{{- if $served }}
  {{- range include "ipam.read" (list . (printf "install/keep/%spolicy.yaml" $version)) | fromYamlArray }}
    {{- include "ipam.kept" . }}
  {{- end }}
{{- end }}

{{- /* The gate is not kept: it holds no address, and admission.gate=none has to remove it. */}}
{{- $gate := .Values.admission.gate }}
{{- if eq $gate "auto" }}
  {{- /* A load balancer is in use if the cluster serves the API group of its pools. */}}
  {{- $inUse := .Values.clouds | default list }}
  {{- range include "ipam.read" (list . "install/rbac-backends.yaml") | fromYamlArray }}
    {{- $backend := trimPrefix "ipam:crossplane:" .metadata.name }}
    {{- $group := print " " (first (first .rules).apiGroups) "/" }}
    {{- if and (has $backend $.Values.backends) (contains $group (print " " (join " " $.Capabilities.APIVersions))) }}
      {{- $inUse = append $inUse $backend }}
    {{- end }}
  {{- end }}
  {{- /* A Service gets one gate, so among several load balancers it could get the wrong one. */}}
  {{- $gate = "none" }}
  {{- if and $served (eq (len $inUse) 1) (.Files.Get (printf "install/gate/%s%s/policy.yaml" $version (first $inUse))) }}
    {{- $gate = first $inUse }}
  {{- end }}
{{- end }}

{{- if ne $gate "none" }}
  {{- if not $served }}
    {{- fail "admission.gate: this cluster does not serve MutatingAdmissionPolicy, which is on by default from Kubernetes 1.36. Turn it on, or set auto or none" }}
  {{- end }}
---
{{ .Files.Get (printf "install/gate/%s%s/policy.yaml" $version $gate) }}
{{- end }}
