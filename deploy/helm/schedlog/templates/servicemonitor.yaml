{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "schedlog.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (include "schedlog.release" . | fromYaml) .Values.serviceMonitor.labels | toJson }}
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
    # The others work on one log, and do not name it.
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      honorLabels: true
      relabelings:
        - { action: replace, targetLabel: cluster, replacement: {{ quote .Values.cluster }} }
{{- end }}
