# The gateway of docker-compose.yml. It shares pins/ with pingate.yaml.
listen:
  - proxy: 0.0.0.0:3128
admin: 0.0.0.0:9128
monitoring:
  console: {token: pingate/console, hosts: [gateway]}
state: /var/lib/pingate

callers:
  billing: {networks: [172.30.10.0/24]}   # the `services` network

defaults:
  action: deny
  transport: {min_tls: "1.2", forward_secrecy: true, cleartext: false}

hosts:
  api.bank.example:
    action: allow
    ports: [443]
    identity: payments
    connect_to: partner:8443
