{{- if not .Values.existingSecret }}
{{- $name := include "schedlog.secret" . }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
{{- $keys := list "token" }}
{{- if not .Values.nats.external.url }}
{{- $keys = concat $keys (list "nats-password" "nats-subscriber-password") }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "schedlog.release" . | nindent 4 }}
data:
  {{- range $keys }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}
