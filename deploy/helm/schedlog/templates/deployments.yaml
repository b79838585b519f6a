{{- range $component := include "schedlog.deployed" . | splitList " " }}
{{- $values := get $.Values $component }}
{{- $self := list $ $component }}
{{- $port := eq $component "server" | ternary 8470 9090 }}
{{- $scheme := empty $values.tlsSecret | ternary "" ", scheme: HTTPS" }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "schedlog.metadata" $self | nindent 2 }}
spec:
  {{- if hasKey $values "replicas" }}
  replicas: {{ $values.replicas }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  {{- else }}
  # It goes on from where it stopped, so two versions need never run at once.
  replicas: 1
  strategy: { type: Recreate }
  {{- end }}
  selector:
    matchLabels: {{- include "schedlog.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{ include "schedlog.podLabels" $self }}
      {{- /* notify reads its rules when it starts, and the server its prices. */}}
      {{- $checksum := empty $values.rules | ternary dict (dict "checksum/rules" (toJson $values.rules | sha256sum)) }}
      {{- with $values.prices }}
      {{- $_ := set $checksum "checksum/prices" (toJson . | sha256sum) }}
      {{- end }}
      annotations: {{ merge $checksum $.Values.podAnnotations | toJson }}
    spec:
      {{- include "schedlog.pod" $self | nindent 6 }}
      containers:
        - {{ include "schedlog.container" $self | indent 10 | trim }}
          args:
            {{- include (print "schedlog.args." $component) $ | nindent 12 }}
            - --listen=:{{ $port }}
            {{- if has $component (list "projector" "server") }}
            {{- range $.Values.projections }}
            - --projection={{ . }}
            {{- end }}
            {{- end }}
          env:
            {{- include "schedlog.env" $ | nindent 12 }}
            {{- if eq $component "server" }}
            - { name: SCHEDLOG_TOKEN, valueFrom: {{ include "schedlog.fromSecret" (list $ "token") }} }
            {{- end }}
            {{- with $values.webhookSecret }}
            - { name: SCHEDLOG_WEBHOOK, valueFrom: { secretKeyRef: { name: {{ quote . }}, key: url } } }
            {{- end }}
            {{- range $values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - { name: http, containerPort: {{ $port }} }
          # /healthz does not depend on NATS or on the log, so that an outage restarts nothing.
          startupProbe:
            httpGet: { path: /healthz, port: http{{ $scheme }} }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: { path: /healthz, port: http{{ $scheme }} }
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http{{ $scheme }} }
            periodSeconds: 5
            timeoutSeconds: 5
      volumes: {{- include "schedlog.volumes" $self | nindent 8 }}
{{- if gt (int $values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "schedlog.metadata" $self | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "schedlog.selector" $self | nindent 6 }}
{{- end }}
{{- end }}
