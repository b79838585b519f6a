# The name of this cluster's log. Another name starts another log.
cluster: default

# No image is published: build deploy/Dockerfile, push it, and name it here.
image:
  repository: schedlog
  tag: ""  # The chart's appVersion if empty.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# A Secret with the key `token` and, for the bundled NATS, `nats-password` and `nats-subscriber-password`.
# If empty, the chart generates one and keeps it across upgrades.
existingSecret: ""

# Your own projections, as MODULE:CLASS. The image must hold their code.
projections: []

bridge:
  replicas: 2  # One writes, and the others stand by.
  namespaces: []  # All if empty. Each must exist, since it gets a Role.
  # Recorded whole, as in {kind: apps/DaemonSet, resource: daemonsets}. Add `clusterWide: true` if it has no namespace.
  extraKinds: []
  withoutKinds: []  # Full names, as in Event or batch/Job.
  configMaps: []  # A scheduler's ConfigMap under another name than the usual, as NAME or NAMESPACE/NAME.
  minimal: false  # Keep no commands, arguments or foreign annotations.
  redact: []
  keepEnv: []
  yunikorn: ""  # The URL of YuniKorn's REST API. One with a password goes in `env`, as SCHEDLOG_YUNIKORN.
  writeAppStatus: false  # Also grants `patch` on applications/status.
  env: []
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 1Gi }

projector:
  feedBytes: 268435456
  feedFromStart: false  # Begin a new generation with all the kept log, not with a snapshot.
  env: []
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 2Gi }

archiver:
  keep: ""  # Drop what is older, as in 90d. Everything is kept if empty.
  keepTables: ""  # With `keep`, keep the tables for longer, as in 730d.
  env: []
  resources:
    requests: { cpu: 50m, memory: 256Mi }
    limits: { memory: 2Gi }

server:
  replicas: 1
  # With `kubernetes`, a user's own token also opens the namespaces in which they may list pods.
  auth: token
  # To judge other clusters' logs too: a Secret with the key `kubeconfig`, whose current context is this
  # cluster, and the others' contexts as {CLUSTER: CONTEXT}.
  kubeconfigSecret: ""
  authContexts: {}
  tlsSecret: ""  # A Secret with tls.crt and tls.key. The server then speaks only TLS.
  prices: {}  # As in a file of prices, for the costs in the page's reports.
  service:
    type: ClusterIP
    port: 8470
    annotations: {}
    labels: {}
    # Passed on if set: nodePort, externalTrafficPolicy, loadBalancerClass, loadBalancerSourceRanges.
  env: []
  resources:  # Up to four worker processes replay beside the server.
    requests: { cpu: 100m, memory: 512Mi }
    limits: { memory: 4Gi }

ingress:
  enabled: false
  host: ""
  path: /  # Your controller has to take any other prefix off the requests.
  pathType: Prefix
  className: ""
  tlsSecret: ""  # The certificate for `host`.
  annotations: {}

notify:
  enabled: false
  webhookSecret: ""  # A Secret with the key `url`.
  format: ""  # json or slack. By the URL's host if empty.
  waited: ""  # The wait that is worth a message, as in 2h.
  pageUrl: ""  # Where messages link to. The Ingress, if empty.
  rules: []  # As in a rules file. Set the variable of a rule's `webhook_env` in `env`.
  env: []
  resources: {}  # The projector's if empty.

backup:
  enabled: false
  schedule: "17 2 * * *"
  timeZone: ""  # The controller manager's if empty.
  keep: 7  # Files.
  timeoutSeconds: 21600
  storage:
    size: 20Gi  # For `keep` exports and one more.
    className: ""
    existingClaim: ""
  restore: ""  # The name of a backup. A Job then imports it.
  resources: {}  # The archiver's if empty.

nats:
  # One bundled server, unless `external.url` is set.
  image: nats:2.12-alpine  # 2.12 or later.
  storage:
    size: 20Gi  # In Gi or Ti. NATS may fill nine tenths of it.
    className: ""  # The cluster's default if empty.
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 2Gi }
  external:
    url: ""  # As in tls://a:4222,tls://b:4222,tls://c:4222, with no login in it.
    replicas: 3  # Copies of a new log.
    # The names of Secrets, and the keys that each needs:
    userSecret: ""  # username, password
    credsSecret: ""  # nats.creds
    caSecret: ""  # ca.crt
    certSecret: ""  # tls.crt, tls.key

networkPolicy:
  enabled: true
  # Lists of NetworkPolicy peers. An empty list admits nobody.
  serverFrom:
    - podSelector: {}
  metricsFrom:
    - namespaceSelector: {}
      podSelector:
        matchLabels: { app.kubernetes.io/name: prometheus }
  subscribersFrom: []  # To the bundled NATS.
  # Egress rules for the API server, YuniKorn and an external NATS. If empty, pods that need one of
  # these may connect anywhere.
  egress: []
  webhookEgress: []  # The same, for notify's webhooks.

serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # With server.tlsSecret. If empty, the certificate must be for NAME-server.NAMESPACE.svc, and signed by
  # that Secret's ca.crt.
  tlsConfig: {}

prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  namespace: ""  # The release's if empty.
  labels: {}  # {grafana_dashboard: "1"} if empty.
  annotations: {}

# For every pod. Set the three IDs to null where the platform assigns them.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
podAnnotations: {}
podLabels: {}
affinity: {}  # A podAntiAffinity here replaces the one that spreads bridges and servers over nodes.
priorityClassName: ""
nodeSelector: {}
tolerations: []
