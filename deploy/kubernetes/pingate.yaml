# Rendered from deploy/helm by `make manifests`.
admin: 0.0.0.0:9128
ca:
  certificate: /run/ca/tls.crt
  key: /run/ca/tls.key
callers:
  billing:
    service_account: billing/api
database:
  password_file: /run/database/db-password
  url: postgres://pingate@db.example/pingate?sslmode=verify-full&sslrootcert=/run/database/db-ca.pem
defaults:
  action: deny
  transport:
    cleartext: false
    forward_secrecy: true
    min_tls: "1.2"
hosts:
  api.bank.example:
    action: allow
    callers:
    - billing
    identity: payments
    ports:
    - 443
identities:
  payments:
    certificate: /run/declared/payments/tls.crt
    key: /run/declared/payments/tls.key
keychain:
  create: true
kubernetes:
  audience: pingate
  ca: /run/kubernetes/ca.crt
  token_file: /run/kubernetes/token
listen:
- proxy: 0.0.0.0:3129
  tls:
    names:
    - pingate.pingate
    - pingate.pingate.svc
    - pingate.pingate.svc.cluster.local
- proxy: 0.0.0.0:3128
monitoring:
  console:
    token: pingate/console
pin_files:
- ../pins
secrets:
  pingate/console:
    file: /run/console/token
state: /var/lib/pingate/state
