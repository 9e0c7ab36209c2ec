# A native pin file says how hosts are verified. It cannot grant access, an identity or a route.
hosts:
  "*.bank.example":
    anchors: [../../certs/dev/bank-root.pem]
    pins:
      # Certificate files, or the sha256/… values that `pingate pins hash` prints for them.
      ca:
        - ../../certs/dev/bank-ca.pem
        - ../../certs/dev/bank-backup-ca.pem   # not in use yet, which makes it the backup
