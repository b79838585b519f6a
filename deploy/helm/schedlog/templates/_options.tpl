{{/* Each component's command line, and how all of them log in to NATS. */}}

{{- define "schedlog.args.bridge" -}}
{{- $bridge := .Values.bridge -}}
- bridge
{{- if .Values.nats.external.url }}
- --replicas={{ .Values.nats.external.replicas }}
{{- end }}
{{- range $bridge.namespaces }}
- --namespace={{ . }}
{{- end }}
{{- range $bridge.extraKinds }}
- --kind={{ .kind }}
{{- end }}
{{- range $bridge.withoutKinds }}
- --without-kind={{ . }}
{{- end }}
{{- range $bridge.configMaps }}
- --config-map={{ . }}
{{- end }}
{{- if $bridge.minimal }}
- --minimal
{{- end }}
{{- range $bridge.redact }}
- {{ print "--redact=" . | quote }}
{{- end }}
{{- range $bridge.keepEnv }}
- {{ print "--keep-env=" . | quote }}
{{- end }}
{{- with $bridge.yunikorn }}
- {{ print "--yunikorn=" . | quote }}
{{- end }}
{{- if $bridge.writeAppStatus }}
- --write-app-status
{{- end }}
{{- end }}

{{- define "schedlog.args.projector" -}}
- project
- --feed-bytes={{ int64 .Values.projector.feedBytes }}
{{- if .Values.projector.feedFromStart }}
- --feed-from-start
{{- end }}
{{- end }}

{{- define "schedlog.args.archiver" -}}
- archive
- --follow
{{- with .Values.archiver.keep }}
- --keep={{ . }}
{{- end }}
{{- with .Values.archiver.keepTables }}
- --keep-tables={{ . }}
{{- end }}
{{- end }}

{{- define "schedlog.args.server" -}}
{{- $server := .Values.server -}}
- serve
{{- if include "schedlog.tenants" . }}
- --auth=kubernetes
{{- end }}
{{- if $server.kubeconfigSecret }}
- --kubeconfig=/etc/schedlog/kube/kubeconfig
{{- end }}
{{- range $cluster, $context := $server.authContexts }}
- {{ printf "--auth-context=%s=%s" $cluster $context | quote }}
{{- end }}
{{- if $server.prices }}
- --prices=/etc/schedlog/server/prices.yaml
{{- end }}
{{- if $server.tlsSecret }}
- --tls-cert=/etc/schedlog/tls/tls.crt
- --tls-key=/etc/schedlog/tls/tls.key
{{- end }}
{{- end }}

{{- define "schedlog.args.notify" -}}
{{- $notify := .Values.notify -}}
- notify
{{- with $notify.format }}
- --format={{ . }}
{{- end }}
{{- with $notify.waited }}
- --waited={{ . }}
{{- end }}
{{- with $notify.pageUrl | default (include "schedlog.ingressUrl" .) }}
- {{ print "--page-url=" . | quote }}
{{- end }}
{{- if $notify.rules }}
- --rules=/etc/schedlog/notify/rules.yaml
{{- end }}
{{- end }}

{{/* Variables and not arguments, so that `kubectl exec ... schedlog why` finds the log too. */}}
{{- define "schedlog.env" -}}
{{- $external := .Values.nats.external -}}
- { name: SCHEDLOG_CLUSTER, value: {{ quote .Values.cluster }} }
{{- if $external.url }}
- { name: SCHEDLOG_NATS, value: {{ quote $external.url }} }
{{- with $external.userSecret }}
- { name: SCHEDLOG_NATS_USER, valueFrom: { secretKeyRef: { name: {{ quote . }}, key: username } } }
- { name: SCHEDLOG_NATS_PASSWORD, valueFrom: { secretKeyRef: { name: {{ quote . }}, key: password } } }
{{- end }}
{{- if $external.credsSecret }}
- { name: SCHEDLOG_NATS_CREDS, value: /etc/schedlog/creds/nats.creds }
{{- end }}
{{- if $external.caSecret }}
- { name: SCHEDLOG_NATS_CA, value: /etc/schedlog/ca/ca.crt }
{{- end }}
{{- if $external.certSecret }}
- { name: SCHEDLOG_NATS_CERT, value: /etc/schedlog/cert/tls.crt }
- { name: SCHEDLOG_NATS_KEY, value: /etc/schedlog/cert/tls.key }
{{- end }}
{{- else }}
- { name: SCHEDLOG_NATS, value: "nats://{{ include "schedlog.name" . }}-nats:4222" }
- { name: SCHEDLOG_NATS_USER, value: schedlog }
- { name: SCHEDLOG_NATS_PASSWORD, valueFrom: {{ include "schedlog.fromSecret" (list . "nats-password") }} }
{{- end }}
{{- end }}

{{/* A component's volumes under /etc/schedlog, by folder. Takes the root and the component's name. */}}
{{- define "schedlog.mounted" -}}
{{- $root := first . }}
{{- $external := $root.Values.nats.external }}
{{- include "schedlog.secretVolume" (list "creds" $external.credsSecret "nats.creds") }}
{{- include "schedlog.secretVolume" (list "ca" $external.caSecret "ca.crt") }}
{{- include "schedlog.secretVolume" (list "cert" $external.certSecret "tls.crt" "tls.key") }}
{{- if eq (last .) "server" }}
{{- include "schedlog.secretVolume" (list "tls" $root.Values.server.tlsSecret "tls.crt" "tls.key") }}
{{- include "schedlog.secretVolume" (list "kube" $root.Values.server.kubeconfigSecret "kubeconfig") }}
{{- end }}
{{- if or (eq (last .) "backup") (and (eq (last .) "notify") $root.Values.notify.rules) (and (eq (last .) "server") $root.Values.server.prices) }}
{{ last . }}:
  configMap: { name: {{ include "schedlog.name" $root }}-{{ last . }} }
{{- end }}
{{- end }}

{{/* Takes a folder, a Secret's name if there is one, and its keys. Only those: a CA's Secret may hold its private key too. */}}
{{- define "schedlog.secretVolume" -}}
{{- with index . 1 }}
{{ first $ }}:
  secret:
    secretName: {{ quote . }}
    defaultMode: 288  # 0440
    items:
      {{- range slice $ 2 }}
      - { key: {{ . }}, path: {{ . }} }
      {{- end }}
{{- end }}
{{- end }}
