# Serves the page at https://tools.example.com/schedlog/, to users who log in with the cluster's OIDC issuer.
# It goes into the namespace of a release named schedlog that has `server.auth: kubernetes`.
# Replace tools.example.com, login.example.com, the client's ID and REGISTRY. See docs/operate/login-proxy.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: schedlog-login
data:
  oauth2-proxy.cfg: |
    redirect_url = "https://tools.example.com/schedlog/oauth2/callback"
    proxy_prefix = "/schedlog/oauth2"
    skip_provider_button = true
    # Anybody may log in. What they see is up to the cluster's RBAC.
    email_domains = ["*"]
    cookie_name = "_schedlog"
    cookie_path = "/schedlog"
    cookie_samesite = "lax"
    # Less than an ID token lasts, so that schedlog never gets one that has expired.
    cookie_refresh = "4m"
    # A script cannot follow a redirect to the issuer, so it gets 401.
    api_routes = ["^/schedlog/api/"]
    # Lets `--server` through with the ID token of a kubeconfig.
    skip_jwt_bearer_tokens = true
    silence_ping_logging = true
  # Only this format can take a prefix off the path.
  alpha.yaml: |
    server:
      bindAddress: ":4180"
    providers:
      - id: cluster
        provider: oidc
        # The API server must accept this as a token's audience.
        clientID: kubernetes
        clientSecretFile: /etc/oauth2-proxy/secret/client-secret
        scope: openid email profile groups offline_access
        code_challenge_method: S256
        oidcConfig:
          issuerURL: https://login.example.com
          insecureSkipNonce: false
        # caFiles: [/etc/oauth2-proxy/secret/ca.crt]
    # The API server knows users by their ID token, not by their access token.
    injectRequestHeaders:
      - name: Authorization
        values:
          - claimSource: { claim: id_token, prefix: "Bearer " }
    upstreamConfig:
      upstreams:
        - id: schedlog
          path: ^/schedlog/(.*)
          rewriteTarget: /$1
          uri: http://schedlog-server:8470
          timeout: 5m  # A report on a long window can take minutes.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: schedlog-login
spec:
  replicas: 2  # Sessions are in cookies, so any replica serves any user.
  selector:
    matchLabels: { app.kubernetes.io/name: schedlog-login }
  template:
    metadata:
      labels: { app.kubernetes.io/name: schedlog-login }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: oauth2-proxy
          image: REGISTRY/oauth2-proxy/oauth2-proxy:v7.15.1
          args:
            - --config=/etc/oauth2-proxy/config/oauth2-proxy.cfg
            - --alpha-config=/etc/oauth2-proxy/config/alpha.yaml
          env:
            - name: OAUTH2_PROXY_COOKIE_SECRET
              valueFrom: { secretKeyRef: { name: schedlog-login, key: cookie-secret } }
          ports:
            - { name: http, containerPort: 4180 }
          readinessProbe:
            httpGet: { path: /ready, port: http }
          livenessProbe:
            httpGet: { path: /ping, port: http }
          resources:
            requests: { cpu: 10m, memory: 32Mi }
            limits: { memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/oauth2-proxy/config, readOnly: true }
            - { name: secret, mountPath: /etc/oauth2-proxy/secret, readOnly: true }
      volumes:
        - { name: config, configMap: { name: schedlog-login } }
        - { name: secret, secret: { secretName: schedlog-login } }
---
apiVersion: v1
kind: Service
metadata:
  name: schedlog-login
spec:
  selector: { app.kubernetes.io/name: schedlog-login }
  ports:
    - { name: http, port: 4180, targetPort: http }
---
# The controller must not buffer answers. schedlog asks nginx not to, with X-Accel-Buffering.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: schedlog-login
spec:
  tls:
    - { hosts: [tools.example.com], secretName: schedlog-login-tls }
  rules:
    - host: tools.example.com
      http:
        paths:
          - path: /schedlog
            pathType: Prefix
            backend:
              service:
                name: schedlog-login
                port: { name: http }
