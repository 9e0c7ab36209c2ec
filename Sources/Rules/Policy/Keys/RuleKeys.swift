import Addresses
import PKI
import Support
import Trust

/// Every key that a rule can have. `rule[RuleKeys.strict]` is the value in force, and docs/configuration.md
/// says what each key means.
package enum RuleKeys {
    // MARK: Who may reach the host, and as whom

    package static let action = RuleKey<Rule.Action>(
        .action, .choice(), builtIn: .allow,
        allowedIn: .configuration, decides: .request, whileHeld: .laterCase())

    package static let ports = RuleKey<Set<UInt16>?>(
        .ports, .optional(.ports, nilWord: "any"), builtIn: nil,
        allowedIn: .configuration, decides: .request, whileHeld: .intersection())

    package static let callers = RuleKey<Set<CallerName>?>(
        .callers, .optional(.callers, nilWord: "any"), builtIn: nil,
        allowedIn: .configuration, decides: .request, whileHeld: .intersection())

    /// The identity depends on the caller too, so a route holds the one that was chosen and not this setting.
    static let identity = RuleKey<IdentityChoice>(
        .identity, .identity, builtIn: .anonymous,
        allowedIn: .configuration, decides: .request, whileHeld: .fewerCallers)

    package static let credential = RuleKey<CredentialChoice>(
        .credential, .credentials, builtIn: .always([]),
        allowedIn: .configuration, decides: .request, whileHeld: .fewerCredentials)

    static let headers = RuleKey<[FixedHeader]>(
        .headers, .headers, builtIn: [],
        allowedIn: .configuration, decides: .request, whileHeld: .waits)

    package static let traceparent = RuleKey<Rule.TraceSharing>(
        .traceparent, .choice(), builtIn: .pass,
        allowedIn: .configuration, decides: .request, whileHeld: .laterCase())

    static let requests = RuleKey<RequestRules?>(
        .requests, .optional(.requests, nilWord: "any"), builtIn: nil,
        allowedIn: .configuration, decides: .request, whileHeld: .bothLists)

    // MARK: How the host's certificate is verified

    package static let anchors = RuleKey<[Anchor]>(
        .anchors, .anchors, builtIn: [.system],
        allowedIn: .anyFile, decides: .connection, whileHeld: .fewerAnchors)

    package static let pins = RuleKey<PinSet?>(
        .pins, .pins, builtIn: nil,
        allowedIn: .anyFile, decides: .connection, whileHeld: .narrowerPins)

    package static let revocation = RuleKey<RevocationMode>(
        .revocation, .revocation, builtIn: .stapled,
        allowedIn: .anyFile, decides: .connection, whileHeld: .laterCase(), isRelaxed: { $0 == .off })

    static let crls = RuleKey<[LoadedFile<[RevocationList]>]>(
        .crls, .list(of: .revocationFile), builtIn: [],
        allowedIn: .configuration, decides: .connection, whileHeld: .union())

    static let intermediates = RuleKey<[LoadedFile<CertificatePool>]>(
        .intermediates, .list(of: .certificateFile), builtIn: [],
        allowedIn: .configuration, decides: .connection, whileHeld: .waits)

    package static let fetchIntermediates = RuleKey<Bool>(
        .fetchIntermediates, .boolean, builtIn: false,
        allowedIn: .configuration, decides: .connection, whileHeld: .waits)

    package static let serverName = RuleKey<HostName?>(
        .serverName, .optional(.hostName, nilWord: "none"), builtIn: nil,
        allowedIn: .singleHostRule, decides: .connection, whileHeld: .waits, isRelaxed: { $0 != nil })

    package static let commonName = RuleKey<Bool>(
        .commonName, .boolean, builtIn: false,
        allowedIn: .singleHostRule, decides: .connection, whileHeld: .prefers(false),
        isRelaxed: { $0 == true })

    package static let strict = RuleKey<Bool>(
        .strict, .boolean, builtIn: false,
        allowedIn: .configuration, decides: .connection, whileHeld: .prefers(true))

    package static let lifetimeLimits = RuleKey<Bool>(
        .lifetimeLimits, .boolean, builtIn: false,
        allowedIn: .configuration, decides: .connection, whileHeld: .prefers(true))

    // MARK: The keys under `transport`

    package static let minTLS = RuleKey<TLSVersion>(
        .minTLS, .tlsVersion, builtIn: .tls12,
        allowedIn: .anyFile, decides: .connection, whileHeld: .laterCase(), isRelaxed: { $0 < .tls12 })

    package static let maxTLS = RuleKey<TLSVersion>(
        .maxTLS, .tlsVersion, builtIn: .tls13,
        allowedIn: .singleHostRule, decides: .connection, whileHeld: .laterCase(), isRelaxed: { $0 < .tls13 })

    package static let extraCurves = RuleKey<[ExtraCurve]>(
        .extraCurves, .list(of: .extraCurve), builtIn: [],
        allowedIn: .singleHostRule, decides: .connection, whileHeld: .shorterList(),
        isRelaxed: { !$0.isEmpty })

    package static let secureRenegotiation = RuleKey<Bool>(
        .secureRenegotiation, .boolean, builtIn: true,
        allowedIn: .singleHostRule, decides: .connection, whileHeld: .prefers(true),
        isRelaxed: { $0 == false })

    package static let forwardSecrecy = RuleKey<Bool>(
        .forwardSecrecy, .boolean, builtIn: true,
        allowedIn: .anyFile, decides: .connection, whileHeld: .prefers(true), isRelaxed: { $0 == false })

    /// It waits because the rule in force may be a passthrough, or stop at TLS 1.2.
    package static let postQuantum = RuleKey<Bool>(
        .postQuantum, .postQuantum, builtIn: false,
        allowedIn: .configuration, decides: .connection, whileHeld: .waits)

    package static let cleartext = RuleKey<Bool>(
        .cleartext, .boolean, builtIn: false,
        allowedIn: .anyFile, decides: .request, whileHeld: .prefers(false), isRelaxed: { $0 == true })

    package static let closeNotify = RuleKey<Bool>(
        .closeNotify, .boolean, builtIn: true,
        allowedIn: .singleHostRule, decides: .request, whileHeld: .prefers(true), isRelaxed: { $0 == false })

    /// It waits because the configuration in force may have no list of logs to check against.
    package static let transparency = RuleKey<Bool>(
        .transparency, .transparency, builtIn: false,
        allowedIn: .anyFile, decides: .connection, whileHeld: .waits)

    package static let weakCertificates = RuleKey<Bool>(
        .weakCertificates, .boolean, builtIn: false,
        allowedIn: .anyFile, decides: .connection, whileHeld: .prefers(false), isRelaxed: { $0 == true })

    package static let renegotiation = RuleKey<Bool>(
        .renegotiation, .boolean, builtIn: false,
        allowedIn: .anyFile, decides: .connection, whileHeld: .prefers(false), isRelaxed: { $0 == true })

    // MARK: How the host is reached

    // `upgrade` and `mode` choose which kind of connection a request needs. A route holds the kind that was
    // chosen.

    package static let upgrade = RuleKey<Bool>(
        .upgrade, .boolean, builtIn: false,
        allowedIn: .configuration, decides: .request, whileHeld: .waits)

    package static let mode = RuleKey<Rule.Mode>(
        .mode, .choice(), builtIn: .intercept,
        allowedIn: .configuration, decides: .request, whileHeld: .waits, isRelaxed: { $0 == .passthrough })

    package static let payload = RuleKey<Rule.Payload>(
        .protocol, .choice(), builtIn: .http,
        allowedIn: .configuration, decides: .connection, whileHeld: .waits)

    package static let alpn = RuleKey<[String]>(
        .alpn, .list(of: .protocolName), builtIn: [],
        allowedIn: .configuration, decides: .connection, whileHeld: .waits)

    package static let http2 = RuleKey<Bool>(
        .http2, .boolean, builtIn: true,
        allowedIn: .configuration, decides: .connection, whileHeld: .waits)

    package static let via = RuleKey<ParentProxy?>(
        .via, .optional(.parentProxy, nilWord: "none"), builtIn: nil,
        allowedIn: .configuration, decides: .connection, whileHeld: .waits)

    package static let connectTo = RuleKey<[Endpoint]>(
        .connectTo, .endpoints, builtIn: [],
        allowedIn: .configuration, decides: .connection, whileHeld: .waits)

    package static let sourceAddress = RuleKey<IPAddress?>(
        .sourceAddress, .optional(.sourceAddress, nilWord: "none"), builtIn: nil,
        allowedIn: .configuration, decides: .connection, whileHeld: .waits)

    /// A pooled connection's address is checked against this before the connection is used again.
    package static let privateAddresses = RuleKey<PrivateAddresses>(
        .privateAddresses, .privateAddresses, builtIn: .refused,
        allowedIn: .configuration, decides: .request, whileHeld: .fewerAddresses,
        isRelaxed: { $0 == .allowed })

    // MARK: The keys under `limits`

    // A timeout that is nil is that of the top-level `limits`.

    static let connectTimeout = limit(.connectTimeout, .duration)
    static let handshakeTimeout = limit(.handshakeTimeout, .duration)
    static let responseTimeout = limit(.responseTimeout, .duration)
    static let streamTimeout = limit(.streamTimeout, .duration)
    package static let maxConnections = limit(.maxConnections, .count(in: 1...100_000))
    package static let maxRequestsPerSecond = limit(.maxRequestsPerSecond, .count(in: 1...1_000_000))

    package static let maxWait = RuleKey<Duration>(
        .maxWait, .durationOrZero, builtIn: .seconds(10),
        allowedIn: .configuration, decides: .request, whileHeld: .waits)

    package static let maxWaiting = RuleKey<Int>(
        .maxWaiting, .count(in: 1...100_000), builtIn: 1000,
        allowedIn: .configuration, decides: .request, whileHeld: .waits)

    private static func limit<Value: Hashable & Sendable>(_ setting: Setting, _ format: ValueFormat<Value>)
        -> RuleKey<Value?>
    {
        RuleKey(
            setting, .optional(format, nilWord: "none"), builtIn: nil,
            allowedIn: .configuration, decides: .request, whileHeld: .waits)
    }
}
