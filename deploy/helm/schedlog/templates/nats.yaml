{{- if not .Values.nats.external.url }}
{{- $self := list . "nats" }}
{{- $name := print (include "schedlog.name" .) "-nats" }}
{{- $config := tpl (.Files.Get "files/nats.conf") . }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "schedlog.metadata" $self | nindent 2 }}
data:
  nats.conf: | {{- $config | nindent 4 }}
---
# A claim of its own, since a StatefulSet's claim template could not grow in an upgrade.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "schedlog.metadata" $self | nindent 2 }}
  annotations: { helm.sh/resource-policy: keep }
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.nats.storage.className }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: { storage: {{ .Values.nats.storage.size }} }
---
apiVersion: v1
kind: Service
metadata: {{- include "schedlog.metadata" $self | nindent 2 }}
spec:
  selector: {{- include "schedlog.selector" $self | nindent 4 }}
  ports:
    - { name: nats, port: 4222, targetPort: nats, appProtocol: tcp }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "schedlog.metadata" $self | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  podManagementPolicy: Parallel  # Or a pod that never became ready would block the upgrade that mends it.
  selector:
    matchLabels: {{- include "schedlog.selector" $self | nindent 6 }}
  template:
    metadata:
      # No version among the labels: an upgrade of schedlog alone leaves NATS running.
      labels: {{ merge (include "schedlog.selector" $self | fromYaml) (.Values.podLabels | default dict) | toJson }}
      annotations: {{ merge (dict "checksum/config" (sha256sum $config)) .Values.podAnnotations | toJson }}
    spec:
      {{- include "schedlog.pod" $self | nindent 6 }}
      terminationGracePeriodSeconds: 60
      containers:
        - name: nats
          image: {{ quote .Values.nats.image }}
          command: [nats-server, --config, /etc/nats/nats.conf]
          env:
            - { name: WRITER, valueFrom: {{ include "schedlog.fromSecret" (list . "nats-password") }} }
            - { name: SUBSCRIBER, valueFrom: {{ include "schedlog.fromSecret" (list . "nats-subscriber-password") }} }
            # NATS parses a variable as configuration; the inner quotes make it plain text.
            - { name: SCHEDLOG_WRITER_PASSWORD, value: "'$(WRITER)'" }
            - { name: SCHEDLOG_SUBSCRIBER_PASSWORD, value: "'$(SUBSCRIBER)'" }
          ports:
            - { name: nats, containerPort: 4222 }
            - { name: monitor, containerPort: 8222 }
          # After a crash NATS reads its store again, which may take minutes.
          startupProbe:
            httpGet: { path: /healthz, port: monitor }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 900
          livenessProbe:
            httpGet: { path: "/healthz?js-enabled-only=true", port: monitor }
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: { path: "/healthz?js-server-only=true", port: monitor }
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.nats.resources }}
          securityContext: {{- include "schedlog.restricted" . | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - { name: config, mountPath: /etc/nats, readOnly: true }
            - { name: data, mountPath: /data }
      volumes:
        - { name: config, configMap: { name: {{ $name }} } }
        - { name: data, persistentVolumeClaim: { claimName: {{ $name }} } }
{{- end }}
