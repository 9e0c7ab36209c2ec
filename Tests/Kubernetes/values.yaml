# What the check installs. It turns on all that a bare API server can take.
identities:
  payments: {secret: payments}
secrets:
  psp/live: {secret: psp, key: api-key}
callerNamespaces: [billing]
networkPolicy:
  confineCallers: true
  egress: [{ports: [{port: 443}, {port: 6443}]}]
prometheus: {dashboard: true}
podLabels: {team: platform}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: egress, operator: Exists}]
image: {pullSecrets: [registry]}
config:
  callers:
    billing: {service_account: billing/api}
  credentials:
    psp: {type: header, header: X-Key, secret: psp/live}
  hosts:
    api.bank.example:
      action: allow
      callers: [billing]
      ports: [443]
      connect_to: 127.0.0.1:8443
      anchors: [partner.pem]
      identity: payments
      credential: psp
