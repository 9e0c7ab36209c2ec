import Support

/// The name of one thing that a rule can decide. The raw value is its key in a file.
///
/// To add one, give it a case here and a declaration in `RuleKeys`. The compiler asks for the rest.
package enum Setting: String, CaseIterable, Sendable, JSONString {
    case action, ports, callers, anchors, pins, identity, credential, headers, requests
    case traceparent
    case minTLS = "transport.min_tls"
    case maxTLS = "transport.max_tls"
    case extraCurves = "transport.extra_curves"
    case secureRenegotiation = "transport.secure_renegotiation"
    case forwardSecrecy = "transport.forward_secrecy"
    case postQuantum = "transport.post_quantum"
    case cleartext = "transport.cleartext"
    case closeNotify = "transport.close_notify"
    case transparency = "transport.transparency"
    case weakCertificates = "transport.weak_certificates"
    case renegotiation = "transport.renegotiation"
    case revocation, crls, intermediates
    case fetchIntermediates = "fetch_intermediates"
    case serverName = "server_name"
    case commonName = "common_name"
    case strict
    case lifetimeLimits = "lifetime_limits"
    case upgrade, mode, `protocol`, alpn, http2, via
    case connectTo = "connect_to"
    case sourceAddress = "source_address"
    case privateAddresses = "private"
    case connectTimeout = "limits.connect_timeout"
    case handshakeTimeout = "limits.handshake_timeout"
    case responseTimeout = "limits.response_timeout"
    case streamTimeout = "limits.stream_timeout"
    case maxConnections = "limits.max_connections"
    case maxRequestsPerSecond = "limits.max_requests_per_second"
    case maxWait = "limits.max_wait"
    case maxWaiting = "limits.max_waiting"

    /// A key of a rule that only holds other keys.
    package enum Section: String, CaseIterable, Sendable {
        case transport, limits

        package var settings: [Setting] { Setting.allCases.filter { $0.section == self } }
    }

    var declaration: any AnyRuleKey {
        switch self {
        case .action: RuleKeys.action
        case .ports: RuleKeys.ports
        case .callers: RuleKeys.callers
        case .anchors: RuleKeys.anchors
        case .pins: RuleKeys.pins
        case .identity: RuleKeys.identity
        case .credential: RuleKeys.credential
        case .headers: RuleKeys.headers
        case .requests: RuleKeys.requests
        case .traceparent: RuleKeys.traceparent
        case .minTLS: RuleKeys.minTLS
        case .maxTLS: RuleKeys.maxTLS
        case .extraCurves: RuleKeys.extraCurves
        case .secureRenegotiation: RuleKeys.secureRenegotiation
        case .forwardSecrecy: RuleKeys.forwardSecrecy
        case .postQuantum: RuleKeys.postQuantum
        case .cleartext: RuleKeys.cleartext
        case .closeNotify: RuleKeys.closeNotify
        case .transparency: RuleKeys.transparency
        case .weakCertificates: RuleKeys.weakCertificates
        case .renegotiation: RuleKeys.renegotiation
        case .revocation: RuleKeys.revocation
        case .crls: RuleKeys.crls
        case .intermediates: RuleKeys.intermediates
        case .fetchIntermediates: RuleKeys.fetchIntermediates
        case .serverName: RuleKeys.serverName
        case .commonName: RuleKeys.commonName
        case .strict: RuleKeys.strict
        case .lifetimeLimits: RuleKeys.lifetimeLimits
        case .upgrade: RuleKeys.upgrade
        case .mode: RuleKeys.mode
        case .protocol: RuleKeys.payload
        case .alpn: RuleKeys.alpn
        case .http2: RuleKeys.http2
        case .via: RuleKeys.via
        case .connectTo: RuleKeys.connectTo
        case .sourceAddress: RuleKeys.sourceAddress
        case .privateAddresses: RuleKeys.privateAddresses
        case .connectTimeout: RuleKeys.connectTimeout
        case .handshakeTimeout: RuleKeys.handshakeTimeout
        case .responseTimeout: RuleKeys.responseTimeout
        case .streamTimeout: RuleKeys.streamTimeout
        case .maxConnections: RuleKeys.maxConnections
        case .maxRequestsPerSecond: RuleKeys.maxRequestsPerSecond
        case .maxWait: RuleKeys.maxWait
        case .maxWaiting: RuleKeys.maxWaiting
        }
    }

    package var description: String { rawValue }

    /// The last part of the key: `min_tls` for `transport.min_tls`.
    package var key: String { section.map { String(rawValue.dropFirst($0.rawValue.count + 1)) } ?? rawValue }
    /// Nil for a key that stands directly in a rule.
    package var section: Section? { Section.allCases.first { rawValue.hasPrefix($0.rawValue + ".") } }
    package var isUnderTransport: Bool { section == .transport }
    package var isAllowedInPinFile: Bool { declaration.allowedIn == .anyFile }
}
