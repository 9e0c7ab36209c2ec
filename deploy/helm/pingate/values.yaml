# docs/kubernetes.md goes through these. Every object takes the release's name.

image:
  repository: registry.example/pingate
  tag: ""   # the chart's appVersion; add a digest as 0.1.0@sha256:…
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 3

# Any keys of pingate.yaml: callers, hosts, credentials and so on. They win over what the chart writes.
config:
  defaults:
    action: deny
    transport: {min_tls: "1.2", forward_secrecy: true, cleartext: false}

# Pin files, by name. Each is a text in any format that pingate reads, or a map in its own.
pins: {}
# Public files that `config` names, such as a partner's private CA, by name.
files: {}

# The chart makes no Secret. These name ones in the release's namespace.
keychain:
  secret: pingate-key       # pingate-key: what `openssl rand -hex 32` prints
ca:
  secret: pingate-ca        # tls.crt and tls.key
  # What callers trust, as PEM. If it is given, each of `callerNamespaces` gets it as a ConfigMap.
  bundle: ""
console:
  secret: pingate-console   # token: for the console and the metrics
# NAME: {secret: SECRET, certificate: tls.crt, key: tls.key}
identities: {}
# SERVICE/ACCOUNT: {secret: SECRET, key: KEY}
secrets: {}
# Lets a pod start without the Secrets of the CA, the console, identities and secrets, if the database has those items.
optionalSecrets: false

# Without a database, each pod has its own keychain and journal, which end with it.
database:
  url: ""                   # postgres://pingate@db/pingate?sslmode=verify-full&sslrootcert=/run/database/db-ca.pem
  secret: pingate-database  # db-password, and any file that the URL names under /run/database

# Callers' tokens come under TLS, on port 3129.
tls:
  names: []                 # besides the Service's own
  clientAnchors: []         # names in `files`, for callers that are known by a certificate
# Also listen without TLS, on port 3128, for callers that are known by their network.
plainListener: false
clusterDomain: cluster.local

# The namespaces whose pods may reach the gateway, besides those with the label egress=RELEASE.
callerNamespaces: []

networkPolicy:
  enabled: true
  # Close every other way out of each of `callerNamespaces`.
  confineCallers: false
  monitoringNamespace: monitoring
  # Where the gateway itself may connect, besides DNS. With no rule it may connect anywhere.
  egress: []
  # The way to the cluster's DNS, which each policy on egress leaves open.
  dns:
    to:
      - namespaceSelector:
          matchLabels: {kubernetes.io/metadata.name: kube-system}
        podSelector:
          matchLabels: {k8s-app: kube-dns}
      - ipBlock: {cidr: 169.254.20.10/32}   # NodeLocal DNSCache
    ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# The first two need the Prometheus Operator. The dashboard is a ConfigMap for Grafana's sidecar.
prometheus:
  podMonitor: false
  rules: false
  dashboard: false
  labels: {}

serviceAccount:
  create: true   # otherwise the namespace's default one; it needs no role

# The gateway runs a worker for each CPU of its limit.
resources:
  requests: {cpu: 500m, memory: 256Mi}
  limits: {cpu: 2, memory: 1Gi}
# The pause before stopping, limits.drain_timeout, and 10 s more.
terminationGracePeriodSeconds: 50
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
