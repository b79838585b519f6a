{{- $policy := .Values.networkPolicy }}
{{- $bundled := not .Values.nats.external.url }}
{{- if $policy.enabled }}
{{- range $component := list "bridge" "projector" "archiver" "server" }}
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
  {{- with concat $policy.metricsFrom (eq $component "server" | ternary $policy.serverFrom list) }}
  ingress:
    - from: {{ toJson . }}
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
    {{- if or (eq $component "bridge") (not $bundled) }}
    {{- range $policy.egress | default (list dict) }}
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
