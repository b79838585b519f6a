{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "schedlog.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "schedlog.releaseLabels" (list . .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels: {{- include "schedlog.release" . | nindent 6 }}
  endpoints:
    # The server labels each series with its log's cluster, and that must win over a target's label.
    - port: http
      interval: {{ .Values.serviceMonitor.interval }}
      honorLabels: true
      authorization:
        credentials: { name: {{ include "schedlog.secret" . | quote }}, key: token }
      {{- if .Values.server.tlsSecret }}
      scheme: https
      {{- with .Values.serviceMonitor.tlsConfig }}
      tlsConfig: {{ toJson . }}
      {{- else }}
      tlsConfig:
        serverName: {{ include "schedlog.name" . }}-server.{{ .Release.Namespace }}.svc
        ca:
          secret: { name: {{ quote .Values.server.tlsSecret }}, key: ca.crt }
      {{- end }}
      {{- end }}
    # The others work on one log, and do not name it.
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      honorLabels: true
      relabelings:
        - { action: replace, targetLabel: cluster, replacement: {{ quote .Values.cluster }} }
{{- end }}
{{- if (.Values.prometheusRule).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "schedlog.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "schedlog.releaseLabels" (list . .Values.prometheusRule.labels) }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if (.Values.dashboard).enabled }}
{{- $dashboard := .Values.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "schedlog.name" . }}-dashboard
  namespace: {{ $dashboard.namespace | default .Release.Namespace | quote }}
  labels: {{ include "schedlog.releaseLabels" (list . ($dashboard.labels | default (dict "grafana_dashboard" "1"))) }}
  {{- with $dashboard.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
data:
  schedlog.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
