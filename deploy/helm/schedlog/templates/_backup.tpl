{{- define "schedlog.backupClaim" -}}
{{- (.Values.backup.storage).existingClaim | default (print (include "schedlog.name" .) "-backup") -}}
{{- end }}

{{/* A Job cannot be changed, so another restore gets another name, and other upgrades must leave it alone. */}}
{{- define "schedlog.restoreJob" -}}
{{ include "schedlog.name" . }}-restore-{{ include "schedlog.restorePod" . | sha256sum | trunc 6 }}
{{- end }}

{{- define "schedlog.restorePod" -}}
{{- $external := .Values.nats.external -}}
{{- include "schedlog.backupPod" (list . "restore.sh" .Values.backup.restore (empty $external.url | ternary 1 $external.replicas)) -}}
{{- end }}

{{/* Takes the root, a script, and its arguments after the folder. */}}
{{- define "schedlog.backupPod" -}}
{{- $root := first . -}}
{{- $self := list $root "backup" -}}
metadata:
  labels: {{ include "schedlog.podLabels" $self }}
  annotations: {{ toJson $root.Values.podAnnotations }}
spec:
  {{- include "schedlog.pod" $self | nindent 2 }}
  restartPolicy: Never
  containers:
    - {{ include "schedlog.container" $self | indent 6 | trim }}
      command: [tini, -g, --, sh, /etc/schedlog/backup/{{ index . 1 }}, /backups]
      args: {{ slice . 2 | toStrings | toJson }}
      env: {{- include "schedlog.env" $root | nindent 8 }}
  volumes:
    {{- include "schedlog.volumes" $self | nindent 4 }}
    - { name: backups, persistentVolumeClaim: { claimName: {{ include "schedlog.backupClaim" $root | quote }} } }
{{- end }}
