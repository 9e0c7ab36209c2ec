listen:
  - proxy: 0.0.0.0:3128
admin: 0.0.0.0:9128
monitoring:
  console: {token: pingate/console}
state: /var/lib/pingate
database:
  url: "postgres://pingate@db.example/pingate?sslmode=verify-full&sslrootcert=/run/database/db-ca.pem"
  password_file: /run/database/db-password
pin_files: [../pins]
workers: 2   # a pod sees all of its node's cores

# The pod network. network-policy.yaml decides which pods can connect at all.
callers:
  cluster: {networks: [10.0.0.0/8]}

defaults:
  action: deny
  transport: {min_tls: "1.2", forward_secrecy: true, cleartext: false}

hosts:
  api.bank.example:
    action: allow
    ports: [443]
    identity: payments
