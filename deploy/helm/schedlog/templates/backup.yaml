{{- if include "schedlog.hasBackups" . }}
{{- $backup := .Values.backup }}
{{- $self := list . "backup" }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "schedlog.metadata" $self | nindent 2 }}
data: {{- (.Files.Glob "files/*.sh").AsConfig | nindent 2 }}
{{- if not ($backup.storage).existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "schedlog.metadata" $self | nindent 2 }}
  annotations: { helm.sh/resource-policy: keep }
spec:
  accessModes: [ReadWriteOnce]
  {{- with ($backup.storage).className }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: { storage: {{ ($backup.storage).size | default "20Gi" }} }
{{- end }}
{{- if $backup.enabled }}
---
apiVersion: batch/v1
kind: CronJob
metadata: {{- include "schedlog.metadata" $self | nindent 2 }}
spec:
  schedule: {{ $backup.schedule | default "17 2 * * *" | quote }}
  {{- with $backup.timeZone }}
  timeZone: {{ quote . }}
  {{- end }}
  suspend: {{ empty $backup.restore | not }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      # A run that hangs would hold back all later ones.
      activeDeadlineSeconds: {{ $backup.timeoutSeconds | default 21600 | int64 }}
      template: {{- include "schedlog.backupPod" (list . "backup.sh" ($backup.keep | default 7 | int64)) | nindent 8 }}
{{- end }}
{{- if $backup.restore }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "schedlog.restoreJob" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "schedlog.labels" $self | nindent 4 }}
spec:
  backoffLimit: 4  # NATS may still be starting. An import goes on from where it stopped.
  template: {{- include "schedlog.restorePod" . | nindent 4 }}
{{- end }}
{{- end }}
