/// Why a connection was refused or reported. The raw values are public: callers' scripts match on them.
package enum ViolationKind: String, CaseIterable, Sendable, JSONString {
    case pinMismatch = "pin-mismatch"
    case untrustedRoot = "untrusted-root"
    case expired
    case notYetValid = "not-yet-valid"
    case hostnameMismatch = "hostname-mismatch"
    case invalidChain = "invalid-chain"
    case weakCrypto = "weak-crypto"
    case revoked
    case revocationUnknown = "revocation-unknown"
    case transparency
    case tlsVersion = "tls-version"
    case cipherSuite = "cipher-suite"
    case privateAddress = "private-address"
    case identityRejected = "identity-rejected"
    case identityUnavailable = "identity-unavailable"
    case credentialUnavailable = "credential-unavailable"
    case denied
    case requestDenied = "request-denied"
    case cleartext
    case callerUnknown = "caller-unknown"
    case hostFronting = "host-fronting"
    case pinsExpired = "pins-expired"
    case caRefused = "ca-refused"

    package var description: String { rawValue }
}
