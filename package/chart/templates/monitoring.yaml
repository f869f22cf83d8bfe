{{- if .Values.monitoring.enabled }}
  {{- range include "ipam.read" (list . "monitoring/podmonitor.yaml" "monitoring/alerts.yaml") | fromYamlArray }}
    {{- $_ := merge .metadata (dict "namespace" $.Release.Namespace "labels" $.Values.monitoring.labels) }}
---
{{ toYaml . }}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ipam-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {grafana_dashboard: "1"}
data:
  ipam.json: {{ .Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
