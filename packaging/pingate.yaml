# The configuration of pingate.service and pingate-agent.service. Paths are relative to this file.
# After a change: `systemctl reload pingate`. Every key is in /usr/share/doc/pingate/configuration.md.

listen:
  - proxy: 127.0.0.1:3128      # beyond loopback, `callers` is required
admin: 127.0.0.1:9128

# The services depend on these two.
state: /var/lib/pingate
keychain:
  agent_socket: /run/pingate-keys/agent.sock
  access_groups: {gateway: [pingate]}

# Stated in full, so that no pin file's global switch can relax it.
defaults:
  action: allow                # deny: only hosts with `action: allow` can be reached
  anchors: [system]
  transport: {min_tls: "1.2", forward_secrecy: true, cleartext: false, transparency: false}

# hosts:
#   api.bank.example:
#     identity: payments       # pingate identity import payments bank.p12
#     pins: {ca: [certs/bank-ca.pem, certs/bank-backup-ca.pem]}
