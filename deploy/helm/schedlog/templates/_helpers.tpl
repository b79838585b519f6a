{{/*
`helm upgrade --reuse-values` puts the last release's values in the place of values.yaml. So templates read any
value that the first release lacked as one that may be absent, as in (.Values.notify).enabled, and repeat its default.
*/}}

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

{{/* The components that run as Deployments, with spaces between them. */}}
{{- define "schedlog.deployed" -}}
bridge projector archiver server{{ if (.Values.notify).enabled }} notify{{ end }}
{{- end }}

{{/* The next three are empty for no. */}}
{{- define "schedlog.tenants" -}}
{{- if eq (.Values.server.auth | default "token") "kubernetes" }}yes{{ end }}
{{- end }}

{{/* Takes the root and a component's name. */}}
{{- define "schedlog.asksKubernetes" -}}
{{- if or (eq (last .) "bridge") (and (eq (last .) "server") (include "schedlog.tenants" (first .))) }}yes{{ end }}
{{- end }}

{{- define "schedlog.hasBackups" -}}
{{- if or (.Values.backup).enabled (.Values.backup).restore }}yes{{ end }}
{{- end }}

{{- define "schedlog.port" -}}
{{- (.Values.server.service).port | default 8470 -}}
{{- end }}

{{/* Empty with no Ingress, or when its path is a controller's own pattern. */}}
{{- define "schedlog.ingressUrl" -}}
{{- with .Values.ingress }}
{{- if and .enabled (eq (.pathType | default "Prefix") "Prefix") -}}
http{{ if .tlsSecret }}s{{ end }}://{{ .host }}{{ .path | default "/" | trimSuffix "/" }}/
{{- end }}
{{- end }}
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

{{/* For the Prometheus Operator's and Grafana's objects. Takes the root and more labels. */}}
{{- define "schedlog.releaseLabels" -}}
{{- merge (include "schedlog.release" (first .) | fromYaml) (last . | default dict) | toJson -}}
{{- end }}

{{/* Takes the root and a component's name. */}}
{{- define "schedlog.podLabels" -}}
{{- merge (include "schedlog.labels" . | fromYaml) ((first .).Values.podLabels | default dict) | toJson -}}
{{- end }}

{{/* What the spec of every pod has. Takes the root and a component's name. */}}
{{- define "schedlog.pod" -}}
{{- $values := (first .).Values -}}
# Service links would set SCHEDLOG_* variables, and each of those is read as an option.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
  fsGroupChangePolicy: OnRootMismatch
  {{- with $values.podSecurityContext }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" }}
{{- with get $values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- $affinity := $values.affinity | default dict | deepCopy }}
{{- if and (has (last .) (list "bridge" "server")) (not (hasKey $affinity "podAntiAffinity")) }}
{{- $_ := set $affinity "podAntiAffinity" (include "schedlog.apart" . | fromYaml) }}
{{- end }}
{{- with $affinity }}
affinity: {{ toJson . }}
{{- end }}
automountServiceAccountToken: {{ include "schedlog.asksKubernetes" . | empty | not }}
{{- if include "schedlog.asksKubernetes" . }}
serviceAccountName: {{ include "schedlog.name" (first .) }}-{{ last . }}
{{- end }}
{{- end }}

{{- define "schedlog.apart" -}}
preferredDuringSchedulingIgnoredDuringExecution:
  - weight: 100
    podAffinityTerm:
      topologyKey: kubernetes.io/hostname
      labelSelector:
        matchLabels: {{- include "schedlog.selector" . | nindent 10 }}
{{- end }}

{{/* What every container of schedlog's image has. Takes the root and a component's name. */}}
{{- define "schedlog.container" -}}
{{- $root := first . -}}
{{- $like := get (dict "notify" "projector" "backup" "archiver") (last .) | default (last .) -}}
name: {{ last . }}
image: {{ print $root.Values.image.repository ":" ($root.Values.image.tag | default $root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
resources: {{ (get $root.Values (last .)).resources | default (get $root.Values $like).resources | toJson }}
securityContext: {{- include "schedlog.restricted" . | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  - { name: tmp, mountPath: /tmp }
  {{- range $folder, $_ := include "schedlog.mounted" . | fromYaml }}
  - { name: {{ $folder }}, mountPath: /etc/schedlog/{{ $folder }}, readOnly: true }
  {{- end }}
  {{- if eq (last .) "backup" }}
  - { name: backups, mountPath: /backups }
  {{- end }}
{{- end }}

{{- define "schedlog.volumes" -}}
- { name: tmp, emptyDir: {} }
{{- range $folder, $source := include "schedlog.mounted" . | fromYaml }}
- {{ set $source "name" $folder | toJson }}
{{- end }}
{{- end }}

{{- define "schedlog.restricted" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: { drop: [ALL] }
{{- end }}
