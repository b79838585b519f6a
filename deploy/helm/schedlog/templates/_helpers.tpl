{{/* Short enough to leave room for a component and the suffixes that Kubernetes adds. */}}
{{- define "schedlog.name" -}}
{{- contains "schedlog" .Release.Name | ternary .Release.Name (print .Release.Name "-schedlog") | trunc 42 | trimSuffix "-" -}}
{{- end }}

{{- define "schedlog.secret" -}}
{{- .Values.existingSecret | default (include "schedlog.name" .) -}}
{{- end }}

{{/* Takes the root and a Secret's key. */}}
{{- define "schedlog.fromSecret" -}}
{ secretKeyRef: { name: {{ include "schedlog.secret" (first .) | quote }}, key: {{ last . }} } }
{{- end }}

{{- define "schedlog.release" -}}
app.kubernetes.io/name: schedlog
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* This and the next two take the root and a component's name. */}}
{{- define "schedlog.selector" -}}
{{ include "schedlog.release" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "schedlog.labels" -}}
{{ include "schedlog.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "schedlog.metadata" -}}
name: {{ include "schedlog.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "schedlog.labels" . | nindent 2 }}
{{- end }}

{{/* What the spec of every pod has. */}}
{{- define "schedlog.pod" -}}
# Service links would set SCHEDLOG_* variables, and each of those is read as an option.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
  fsGroupChangePolicy: OnRootMismatch
  {{- with .Values.podSecurityContext }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" }}
{{- with get $.Values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "schedlog.restricted" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: { drop: [ALL] }
{{- end }}
