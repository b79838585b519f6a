{{- with .Values.server.prices }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "schedlog.metadata" (list $ "server") | nindent 2 }}
data:
  prices.yaml: | {{- toYaml . | nindent 4 }}
{{- end }}
