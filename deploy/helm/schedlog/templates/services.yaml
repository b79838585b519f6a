{{- $self := list . "server" }}
{{- $service := .Values.server.service | default dict }}
apiVersion: v1
kind: Service
metadata:
  {{- include "schedlog.metadata" $self | nindent 2 }}
    {{- with $service.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with $service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $service.type | default "ClusterIP" }}
  {{- range $field, $value := pick $service "externalTrafficPolicy" "loadBalancerClass" "loadBalancerSourceRanges" }}
  {{ $field }}: {{ toJson $value }}
  {{- end }}
  selector: {{- include "schedlog.selector" $self | nindent 4 }}
  ports:
    - name: http
      port: {{ include "schedlog.port" . }}
      targetPort: http
      {{- if .Values.server.tlsSecret }}
      appProtocol: https
      {{- end }}
      {{- with $service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
{{- range without (include "schedlog.deployed" . | splitList " ") "server" }}
---
apiVersion: v1
kind: Service
metadata: {{- include "schedlog.metadata" (list $ .) | nindent 2 }}
spec:
  clusterIP: None  # Only for finding the pods to scrape.
  selector: {{- include "schedlog.selector" (list $ .) | nindent 4 }}
  ports:
    - { name: metrics, port: 9090, targetPort: http }
{{- end }}
