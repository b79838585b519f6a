# values.yaml as first released. `helm upgrade --reuse-values` may bring no more than these.
cluster: default
image:
  repository: schedlog
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
existingSecret: ""
projections: []
bridge:
  replicas: 2
  namespaces: []
  extraKinds: []
  withoutKinds: []
  configMaps: []
  minimal: false
  redact: []
  keepEnv: []
  yunikorn: ""
  writeAppStatus: false
  env: []
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 1Gi }
projector:
  feedBytes: 268435456
  feedFromStart: false
  env: []
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 2Gi }
archiver:
  keep: ""
  keepTables: ""
  env: []
  resources:
    requests: { cpu: 50m, memory: 256Mi }
    limits: { memory: 2Gi }
server:
  replicas: 1
  env: []
  resources:
    requests: { cpu: 100m, memory: 512Mi }
    limits: { memory: 4Gi }
nats:
  image: nats:2.12-alpine
  storage:
    size: 20Gi
    className: ""
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 2Gi }
  external:
    url: ""
    replicas: 3
    userSecret: ""
    credsSecret: ""
    caSecret: ""
    certSecret: ""
networkPolicy:
  enabled: true
  serverFrom:
    - podSelector: {}
  metricsFrom:
    - namespaceSelector: {}
      podSelector:
        matchLabels: { app.kubernetes.io/name: prometheus }
  subscribersFrom: []
  egress: []
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
