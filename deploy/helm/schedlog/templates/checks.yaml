{{- /* Mistakes that the schema could not put in words. This renders nothing. */}}
{{- $defaults := list }}
{{- range .Files.Get "files/kinds.yaml" | fromYamlArray }}
{{- $defaults = append $defaults .kind }}
{{- end }}
{{- range .Values.bridge.withoutKinds }}
{{- if not (has . $defaults) }}
{{- fail (printf "bridge.withoutKinds: %s is none of %s" . (join ", " $defaults)) }}
{{- end }}
{{- end }}
{{- range .Values.bridge.extraKinds }}
{{- if or (has .kind (list "Secret" "ConfigMap")) (has .resource (list "secrets" "configmaps")) }}
{{- fail "bridge.extraKinds: Secrets and ConfigMaps hold credentials, and are never recorded by kind. Name a scheduler's ConfigMap in bridge.configMaps" }}
{{- end }}
{{- if regexMatch "^(core|v1)/" .kind }}
{{- fail (printf "bridge.extraKinds: write %s without a group" .kind) }}
{{- end }}
{{- end }}
{{- with .Values.nats.external }}
{{- if and .userSecret .credsSecret }}
{{- fail "nats.external: give userSecret or credsSecret, not both" }}
{{- end }}
{{- if and (not .url) (or .userSecret .credsSecret .caSecret .certSecret) }}
{{- fail "nats.external: its Secrets need a url" }}
{{- end }}
{{- end }}
{{- with .Values.server }}
{{- if and (or .kubeconfigSecret .authContexts) (not (include "schedlog.tenants" $)) }}
{{- fail "server.kubeconfigSecret and server.authContexts need server.auth: kubernetes" }}
{{- end }}
{{- if and .authContexts (not .kubeconfigSecret) }}
{{- fail "server.authContexts names contexts of a kubeconfig: set server.kubeconfigSecret" }}
{{- end }}
{{- end }}
{{- if and (.Values.ingress).enabled (not .Values.ingress.host) }}
{{- fail "ingress.enabled needs ingress.host" }}
{{- end }}
{{- if (.Values.notify).enabled }}
{{- $variables := empty .Values.notify.webhookSecret | ternary list (list "SCHEDLOG_WEBHOOK") }}
{{- range .Values.notify.env }}
{{- $variables = append $variables .name }}
{{- end }}
{{- range .Values.notify.rules | default (list dict) }}
{{- if and .webhook_env (not (has .webhook_env $variables)) }}
{{- fail (printf "notify.rules names the variable %s: set it in notify.env" .webhook_env) }}
{{- end }}
{{- if not (or .webhook .webhook_env (has "SCHEDLOG_WEBHOOK" $variables)) }}
{{- fail "notify.enabled needs notify.webhookSecret, the name of a Secret with the key `url`, unless each rule has a webhook of its own" }}
{{- end }}
{{- end }}
{{- end }}
{{- range $key, $_ := include "schedlog.labels" (list . "server") | fromYaml }}
{{- if or (hasKey ($.Values.podLabels | default dict) $key) (hasKey (($.Values.server.service).labels | default dict) $key) }}
{{- fail (printf "podLabels and server.service.labels cannot set %s, which is the chart's own" $key) }}
{{- end }}
{{- end }}
