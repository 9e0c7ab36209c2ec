import Support

/// The `transport` settings that concern the protocol rather than the certificate.
package struct TransportPolicy: Hashable, Sendable {
    package var minimumVersion: TLSVersion
    package var requiresForwardSecrecy: Bool
    package var allowsCleartext: Bool
    package var allowsRenegotiation: Bool

    package init(
        minimumVersion: TLSVersion = .tls12, requiresForwardSecrecy: Bool = true,
        allowsCleartext: Bool = false, allowsRenegotiation: Bool = false
    ) {
        self.minimumVersion = minimumVersion
        self.requiresForwardSecrecy = requiresForwardSecrecy
        self.allowsCleartext = allowsCleartext
        self.allowsRenegotiation = allowsRenegotiation
    }
}
