import Arguments
import PKI

extension About {
    static let pingate = About(
        headline: "HTTPS egress gateway with pinning and mutual TLS", version: "0.1.0",
        libraries: [openSSLVersion],
        topics: [
            Topic(
                "Environment",
                [
                    "PINGATE_CONFIG": "The configuration, where --config is not given.",
                    "PINGATE_PASSPHRASE_FILE": "A file that holds the keychain's passphrase.",
                    "CREDENTIALS_DIRECTORY":
                        "A folder that may hold pingate-key, pingate-passphrase, pingate-pin and pingate-device.",
                    "SSL_CERT_FILE": "The bundle of roots that `system` stands for.",
                ]),
            Topic(
                "Exit status",
                [
                    "0": "Fine.", "1": "The answer is no: untrusted, not found or refused.",
                    "2": "Bad usage or input.",
                ]),
            Topic(
                "Files",
                [
                    "/etc/pingate/pingate.yaml": "The configuration of the systemd services.",
                    "/usr/share/doc/pingate": "The manual. Begin with guides/first-partner.md.",
                ]),
        ])
}
