# The values from which `make manifests` renders deploy/kubernetes.
image: {repository: pingate}   # kustomization.yaml gives it its registry and tag
serviceAccount: {create: false}
plainListener: true
# first-keychain.yaml may have put these items in the database.
optionalSecrets: true
database:
  url: "postgres://pingate@db.example/pingate?sslmode=verify-full&sslrootcert=/run/database/db-ca.pem"
identities:
  payments: {secret: payments}
config:
  callers:
    billing: {service_account: billing/api}
  hosts:
    api.bank.example:
      action: allow
      callers: [billing]
      ports: [443]
      identity: payments
