# A worked example: a gateway that lets services reach one bank, and nothing else.
#
#   certs/make-dev-pki                      # the certificates that these files name
#   pingate check --config config/pingate.yaml
#   pingate explain api.bank.example --config config/pingate.yaml
#
# To serve it, copy this folder's files over those that `pingate init` writes, mend the paths to the
# certificates, and import certs/dev/payments.p12 as `payments`. certs/README.md shows how to play the bank.

listen:
  - proxy: 127.0.0.1:3128
admin: 127.0.0.1:9128

# A caller is known by where it connects from. The narrowest network wins.
callers:
  billing: {networks: [127.0.0.1, 10.1.0.0/16]}
  reports: {networks: [10.2.0.0/16]}

# Deny whatever is not listed. Stating the transport policy here overrules any pin file's global switch.
defaults:
  action: deny
  anchors: [system]
  transport: {min_tls: "1.2", forward_secrecy: true, cleartext: false}

hosts:
  # Access for all of the bank's hosts. Their anchors and pins are in pins/bank.yaml.
  "*.bank.example":
    action: allow
    ports: [443]

  # Only billing may pay. The rule adds to the wildcard's settings, and keeps the rest.
  api.bank.example:
    callers: [billing]
    identity: payments
    connect_to: 127.0.0.1:8443   # the pretend bank; without this line the name is resolved

  # One host that has not caught up gets an exception of its own.
  statements.bank.example:
    transport: {forward_secrecy: false}
