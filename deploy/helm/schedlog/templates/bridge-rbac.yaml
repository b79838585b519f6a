{{- $bridge := .Values.bridge }}
{{- $self := list . "bridge" }}
{{- $namespaced := list }}
{{- $clusterWide := list }}
{{- $reading := list "list" "watch" }}
{{- $configMaps := list }}
{{- $named := list }}
{{- range $bridge.extraKinds }}
{{- $named = append $named .kind }}
{{- end }}
{{- range concat (.Files.Get "files/kinds.yaml" | fromYamlArray) $bridge.extraKinds }}
{{- if not (has .kind $bridge.withoutKinds) }}
{{- $group := regexFind "^.*/" .kind | trimSuffix "/" }}
{{- $rule := dict "apiGroups" (list $group) "resources" (list .resource) "verbs" $reading }}
{{- if .names }}
{{- $configMaps = .names }}
{{- range $bridge.configMaps }}
{{- $configMaps = without $configMaps (base .) }}
{{- end }}
{{- $configMaps = concat $configMaps ($bridge.configMaps | default list) }}
{{- else if and (eq .kind "Namespace") $bridge.namespaces (not (has "Namespace" $named)) }}
{{- $clusterWide = append $clusterWide (set $rule "resourceNames" $bridge.namespaces) }}
{{- else if .clusterWide }}
{{- $clusterWide = append $clusterWide $rule }}
{{- else }}
{{- $namespaced = append $namespaced $rule }}
{{- end }}
{{- end }}
{{- end }}
{{- if $bridge.writeAppStatus }}
{{- $rule := dict "apiGroups" (list "yunikorn.apache.org") "resources" (list "applications/status") "verbs" (list "patch") }}
{{- $namespaced = append $namespaced $rule }}
{{- end }}
{{- /* The rules by namespace, where "" is the whole cluster. */}}
{{- $scopes := dict "" (empty $bridge.namespaces | ternary (concat $clusterWide $namespaced) $clusterWide) }}
{{- range $bridge.namespaces }}
{{- $_ := set $scopes . $namespaced }}
{{- end }}
{{- range $configMaps }}
{{- $namespace := regexFind "^.*/" . | trimSuffix "/" }}
{{- $rule := dict "apiGroups" (list "") "resources" (list "configmaps") "resourceNames" (list (base .)) "verbs" $reading }}
{{- $_ := set $scopes $namespace (append (get $scopes $namespace | default list) $rule) }}
{{- end }}
{{- /* The bridge knows its cluster by this Namespace's UID. An install with no ClusterRole does without. */}}
{{- with get $scopes "" }}
{{- $rule := dict "apiGroups" (list "") "resources" (list "namespaces") "resourceNames" (list "kube-system") "verbs" (list "get") }}
{{- $_ := set $scopes "" (append . $rule) }}
{{- end }}
{{- /* Releases of one name in two namespaces must not share a role. */}}
{{- $name := printf "%s:%s-bridge" .Release.Namespace (include "schedlog.name" .) }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "schedlog.metadata" $self | nindent 2 }}
automountServiceAccountToken: false
{{- range $namespace, $rules := $scopes }}
{{- if $rules }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" $name "labels" (include "schedlog.labels" $self | fromYaml) }}
{{- if $namespace }}
{{- $_ := set $metadata "namespace" $namespace }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
  {{- range uniq $rules }}
  - {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ include "schedlog.name" $ }}-bridge, namespace: {{ quote $.Release.Namespace }} }
{{- end }}
{{- end }}
