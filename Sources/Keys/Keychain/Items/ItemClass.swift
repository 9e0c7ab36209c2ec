import Support

/// The kind of an item, which decides the fields that it has.
package enum ItemClass: String, CaseIterable, Sendable, Packable, JSONString {
    case genericPassword = "generic-password"
    case internetPassword = "internet-password"
    case certificate
    case key
    case identity
    /// The gateway's own CA.
    case authority

    package var description: String { rawValue }

    /// The fields that tell two items of this class apart. Identities go by the name that rules use.
    package var primaryKey: [Field] {
        switch self {
        case .genericPassword: [.service, .account]
        case .internetPassword:
            [.server, .account, .securityDomain, .scheme, .authenticationType, .port, .path]
        case .certificate: [.certificateType, .issuer, .serialNumber]
        case .key: [.keyClass, .keyType, .applicationLabel, .applicationTag, .keySize, .effectiveKeySize]
        case .identity, .authority: [.label, .stage]
        }
    }

    package var fields: [Field] { primaryKey + [.label, .comment].filter { !primaryKey.contains($0) } }

    /// Whether the gateway signs with it.
    package var isSigner: Bool { self == .identity || self == .authority }
}

/// An attribute that holds text, and that a query can search by.
package enum Field: String, CaseIterable, Comparable, Sendable, Packable {
    case service, account, server, port, path, issuer, label, comment, stage
    case scheme = "protocol"
    case securityDomain = "security_domain"
    case authenticationType = "authentication_type"
    case certificateType = "certificate_type"
    case serialNumber = "serial_number"
    case keyClass = "key_class"
    case keyType = "key_type"
    case applicationLabel = "application_label"
    case applicationTag = "application_tag"
    case keySize = "key_size"
    case effectiveKeySize = "effective_key_size"

    package static func < (left: Self, right: Self) -> Bool { left.rawValue < right.rawValue }
}
