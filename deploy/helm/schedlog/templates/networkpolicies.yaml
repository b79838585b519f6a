{{- $policy := .Values.networkPolicy }}
{{- $bundled := not .Values.nats.external.url }}
{{- if $policy.enabled }}
{{- $components := include "schedlog.deployed" . | splitList " " }}
{{- if include "schedlog.hasBackups" . }}
{{- $components = append $components "backup" }}
{{- end }}
{{- range $component := $components }}
{{- $self := list $ $component }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "schedlog.metadata" $self | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "schedlog.selector" $self | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- /* A rule without peers would admit everybody. */}}
  {{- $peers := concat $policy.metricsFrom (eq $component "server" | ternary $policy.serverFrom list) }}
  {{- if and $peers (ne $component "backup") }}
  ingress:
    - from: {{ toJson $peers }}
      ports: [{ port: http }]
  {{- end }}
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    {{- if $bundled }}
    - to:
        - podSelector:
            matchLabels: {{- include "schedlog.selector" (list $ "nats") | nindent 14 }}
      ports: [{ port: 4222 }]
    {{- end }}
    {{- if or (include "schedlog.asksKubernetes" $self) (not $bundled) }}
    {{- range $policy.egress | default (list dict) }}
    - {{ toJson . }}
    {{- end }}
    {{- end }}
    {{- if eq $component "notify" }}
    {{- range $policy.webhookEgress | default (list dict) }}
    - {{ toJson . }}
    {{- end }}
    {{- end }}
{{- end }}
{{- if $bundled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "schedlog.metadata" (list . "nats") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "schedlog.selector" (list . "nats") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "schedlog.release" . | nindent 14 }}
        {{- range $policy.subscribersFrom }}
        - {{ toJson . }}
        {{- end }}
      ports: [{ port: 4222 }]
{{- end }}
{{- end }}
