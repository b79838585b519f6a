{{- if and (.Values.notify).enabled .Values.notify.rules }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "schedlog.metadata" (list . "notify") | nindent 2 }}
data:
  rules.yaml: | {{- dict "rules" .Values.notify.rules | toYaml | nindent 4 }}
{{- end }}
