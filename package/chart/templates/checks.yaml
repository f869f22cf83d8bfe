{{- /* What the schema cannot say. Each would leave an install on which nothing binds. */}}
{{- $function := include "ipam.name" (list . "function-ipam") }}
{{- if or (not (regexMatch "^[a-z]" $function)) (not (hasSuffix "configuration-ipam" (include "ipam.name" (list . "configuration-ipam")))) }}
  {{- fail "registry: its path must start with a letter and have at most 44 characters, since Crossplane names a Service after it" }}
{{- end }}

{{- /* lookup finds nothing under helm template, where there is no cluster to check. */}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}
  {{- if not (.Capabilities.APIVersions.Has "pkg.crossplane.io/v1") }}
    {{- fail "Crossplane is not installed: install Crossplane 2.4 or later first" }}
  {{- end }}
  {{- if not (lookup "v1" "ServiceAccount" .Release.Namespace .Values.crossplane.serviceAccount) }}
    {{- fail (printf "crossplane.serviceAccount: there is no ServiceAccount %q in namespace %q. Pass Crossplane's namespace as --namespace" .Values.crossplane.serviceAccount .Release.Namespace) }}
  {{- end }}
  {{- if and .Values.pullSecret (not (lookup "v1" "Secret" .Release.Namespace .Values.pullSecret)) }}
    {{- fail (printf "pullSecret: there is no Secret %q in namespace %q. Create it first" .Values.pullSecret .Release.Namespace) }}
  {{- end }}
  {{- if and .Values.monitoring.enabled (not (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1")) }}
    {{- fail "monitoring.enabled: the Prometheus Operator is not installed" }}
  {{- end }}
  {{- range (lookup "pkg.crossplane.io/v1" "Function" "" "").items }}
    {{- if and (hasSuffix "function-ipam" .metadata.name) (ne .metadata.name $function) }}
      {{- fail (printf "registry: the installed Function is %q (from %s), and this value would add a second, %q. Keep the path that was installed, and set mirror to pull from elsewhere" .metadata.name .spec.package $function) }}
    {{- end }}
  {{- end }}
{{- end }}
