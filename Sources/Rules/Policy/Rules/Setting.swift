import Addresses
import Support
import Trust

/// One thing that a rule can decide. The raw value is its key in a file.
package enum Setting: String, CaseIterable, Sendable, JSONString {
    case action, ports, callers, anchors, pins, identity, credential
    case minTLS = "transport.min_tls"
    case forwardSecrecy = "transport.forward_secrecy"
    case cleartext = "transport.cleartext"
    case transparency = "transport.transparency"
    case weakCertificates = "transport.weak_certificates"
    case renegotiation = "transport.renegotiation"
    case revocation, crls, intermediates
    case fetchIntermediates = "fetch_intermediates"
    case strict
    case lifetimeLimits = "lifetime_limits"
    case upgrade, mode, `protocol`, http2, via
    case connectTo = "connect_to"
    case privateAddresses = "private"

    package var description: String { rawValue }

    /// The last part of the key: `min_tls` for `transport.min_tls`.
    package var key: String { String(rawValue.trimmingPrefix("transport.")) }
    package var isUnderTransport: Bool { rawValue.hasPrefix("transport.") }
}

/// A setting with a value.
package enum SettingValue: Equatable, Sendable {
    case action(Rule.Action)
    case ports(Set<UInt16>?)
    case callers(Set<CallerName>?)
    case anchors([Anchor])
    case pins(PinSet?)
    case identity(IdentityChoice)
    case minTLS(TLSVersion)
    case revocation(RevocationMode)
    case crls([Loaded<[RevocationList]>])
    case intermediates([Loaded<CertificatePool>])
    case mode(Rule.Mode)
    case payload(Rule.Payload)
    case via(ParentProxy?)
    case credential(String?)
    case connectTo(Endpoint?)
    case privateAddresses(PrivateAddresses)
    /// Any setting that is true or false.
    case flag(Setting, Bool)

    package var setting: Setting {
        switch self {
        case .action: .action
        case .ports: .ports
        case .callers: .callers
        case .anchors: .anchors
        case .pins: .pins
        case .identity: .identity
        case .minTLS: .minTLS
        case .revocation: .revocation
        case .crls: .crls
        case .intermediates: .intermediates
        case .mode: .mode
        case .payload: .protocol
        case .via: .via
        case .credential: .credential
        case .connectTo: .connectTo
        case .privateAddresses: .privateAddresses
        case .flag(let setting, _): setting
        }
    }

    package var pins: PinSet? {
        if case .pins(let pins) = self { pins } else { nil }
    }

    /// Equality, but for the order of pins and anchors.
    package func agrees(with other: SettingValue) -> Bool {
        switch (self, other) {
        case (.pins(let left?), .pins(let right?)): left.sorted == right.sorted
        case (.anchors(let left), .anchors(let right)): Set(left) == Set(right)
        default: self == other
        }
    }
}

/// A file's contents, parsed. Two with the same contents are equal, wherever they lie.
package struct Loaded<Contents: Hashable & Sendable>: Hashable, Sendable {
    package let file: FilePath
    let contents: Contents

    package static func == (left: Self, right: Self) -> Bool { left.contents == right.contents }
    package func hash(into hasher: inout Hasher) { hasher.combine(contents) }
}

package enum Anchor: Hashable, Sendable, JSONString {
    case system
    case file(Loaded<CertificatePool>)

    package var description: String {
        if case .file(let loaded) = self { loaded.file.text } else { "system" }
    }
}

package enum IdentityChoice: Equatable, Sendable {
    case anonymous
    case always(String)
    case byCaller([CallerName: String])

    var names: [String] {
        switch self {
        case .anonymous: []
        case .always(let name): [name]
        case .byCaller(let names): names.values.sorted().distinct
        }
    }
}

/// Which non-public addresses a name may resolve to.
package enum PrivateAddresses: Hashable, Sendable {
    case refused
    case allowed
    case within([IPRange])

    /// A public address is always allowed.
    package func allows(_ address: IPAddress) -> Bool {
        switch self {
        case .refused: address.isPublic
        case .allowed: true
        case .within(let ranges): address.isPublic || ranges.contains { $0.contains(address) }
        }
    }
}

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
