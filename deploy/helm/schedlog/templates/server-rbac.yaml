{{- if include "schedlog.tenants" . }}
{{- $self := list . "server" }}
{{- $account := print (include "schedlog.name" .) "-server" }}
{{- $name := print .Release.Namespace ":" $account | quote }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "schedlog.metadata" $self | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "schedlog.labels" $self | nindent 4 }}
rules:
  - { apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create] }
  - { apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "schedlog.labels" $self | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote .Release.Namespace }} }
{{- end }}
