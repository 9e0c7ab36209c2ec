extension Configuration {
    /// The pingate.yaml that `init` writes. Its `defaults` are in full, so that no pin file's global switch,
    /// such as NSAllowsArbitraryLoads, can relax them.
    package static let starterText = """
        # pingate's configuration. Every key is optional, and paths are relative to this file.
        # `pingate check` validates it, and `pingate explain HOST` shows what applies to a host.

        listen:
          - proxy: 127.0.0.1:3128      # beyond loopback, `callers` is required

        # admin: 127.0.0.1:9128        # the console, metrics and health checks
        # workers: 2                   # default: one a core, within any CPU limit
        # state: state                 # the keychain and the journal
        # pin_files: [pins]            # files or folders, in any supported format

        # When present, a caller that matches none of these is refused.
        # callers:
        #   billing: {networks: [10.1.0.0/16]}

        # For every host, unless a pattern under `hosts` or in a pin file says otherwise.
        defaults:
          action: allow                # deny: only hosts with `action: allow` can be reached
          anchors: [system]            # the roots to trust: `system`, and certificate files
          transport:
            min_tls: "1.2"
            forward_secrecy: true
            cleartext: false           # true: http:// may go out unencrypted
            transparency: false        # true needs `transparency_logs`
            weak_certificates: false   # true: RSA 1024 and SHA-1 are accepted
            renegotiation: false
          revocation: stapled          # off, stapled, soft or hard
          upgrade: false               # true: http:// goes out over TLS
          mode: intercept
          private: false               # true, or ranges: a name may resolve to a private address

        # Each setting comes from the most specific pattern that sets it.
        # hosts:
        #   api.bank.example:
        #     identity: payments       # pingate identity import payments bank.p12
        #     pins:
        #       ca: [certs/bank-ca.pem, certs/bank-backup-ca.pem]   # files, or sha256/… pins
        #       enforce: false         # report only, until `pingate violations` stays quiet
        #   "**.tracker.example":
        #     action: deny

        """
}
