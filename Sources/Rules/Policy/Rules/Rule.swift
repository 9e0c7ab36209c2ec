import Addresses
import Support
import Trust

/// The settings in force for one host and port.
package struct Rule: Sendable {
    package enum Action: String, CaseIterable, Sendable { case allow, deny }
    package enum Mode: String, CaseIterable, Sendable { case intercept, passthrough }

    /// What travels inside the TLS connection.
    package enum Payload: String, CaseIterable, Sendable { case http, bytes }

    package private(set) var action = Action.allow
    /// Nil for any port.
    package private(set) var ports: Set<UInt16>?
    /// Nil for any known caller.
    package private(set) var callers: Set<CallerName>?
    package private(set) var transport = TransportPolicy()
    package private(set) var upgrades = false
    package private(set) var mode = Mode.intercept
    package private(set) var payload = Payload.http
    /// Whether the origin is offered HTTP/2.
    package private(set) var offersHTTP2 = true
    package private(set) var via: ParentProxy?
    /// A key of `Configuration.credentials`.
    package private(set) var credential: String?
    package private(set) var connectTo: Endpoint?
    package private(set) var privateAddresses = PrivateAddresses.refused
    /// The line of the most specific pattern that matches.
    package let place: SourceLine?

    package private(set) var anchors: [Anchor] = [.system]
    private(set) var identities = IdentityChoice.anonymous
    /// All of `trust` but its anchors.
    private(set) var requirements = TrustRequirements()
    /// The statement that decides each setting that any file states.
    private(set) var statements: [Statement]
    private let material: TrustMaterial

    init(deciding statements: [Statement], at place: SourceLine?, material: TrustMaterial) {
        self.statements = statements
        self.place = place
        self.material = material
        for statement in statements { apply(statement.value) }
    }

    /// The first use of the system's roots parses them, unless `RuleTable.prepare()` has.
    package var trust: TrustRequirements {
        var trust = requirements
        trust.anchors = anchors.map {
            if case .file(let loaded) = $0 { loaded.contents } else { material.systemRoots }
        }
        return trust
    }

    package var pins: PinSet? { requirements.pins }

    /// A caller that a by-caller map leaves out gets no identity, never another caller's or a wider rule's.
    package func identity(for caller: CallerName?) -> String? {
        switch identities {
        case .anonymous: nil
        case .always(let name): name
        case .byCaller(let names): caller.flatMap { names[$0] }
        }
    }

    /// Every identity that some caller gets.
    package var identityNames: [String] { identities.names }

    /// Nil when the value is the built-in one.
    package func place(of setting: Setting) -> SourceLine? { statement(of: setting)?.place }

    /// Nil when the value comes from `defaults`, from a global switch, or is built in.
    package func pattern(of setting: Setting) -> HostPattern? { statement(of: setting)?.pattern }

    /// False when the action is only that of `defaults`, or the built-in one.
    package var actionIsFromPattern: Bool { pattern(of: .action) != nil }

    package func statement(of setting: Setting) -> Statement? {
        statements.first { $0.value.setting == setting }
    }

    /// `source` is nil where the value is the built-in one.
    mutating func override(with value: SettingValue, statedBy source: Statement?) {
        apply(value)
        statements.removeAll { $0.value.setting == value.setting }
        if let source { statements.append(Statement(value, at: source.place, for: source.pattern)) }
    }

    private mutating func apply(_ value: SettingValue) {
        switch value {
        case .action(let value): action = value
        case .ports(let value): ports = value
        case .callers(let value): callers = value
        case .anchors(let value): anchors = value
        case .pins(let value): requirements.pins = value
        case .identity(let value): identities = value
        case .minTLS(let value): transport.minimumVersion = value
        case .revocation(let value): requirements.revocation = value
        case .crls(let files): requirements.revocationLists = files.flatMap(\.contents)
        case .intermediates(let files): requirements.intermediates = files.map(\.contents)
        case .mode(let value): mode = value
        case .payload(let value): payload = value
        case .via(let value): via = value
        case .credential(let value): credential = value
        case .flag(.http2, let value): offersHTTP2 = value
        case .connectTo(let value): connectTo = value
        case .privateAddresses(let value): privateAddresses = value
        case .flag(.forwardSecrecy, let value): transport.requiresForwardSecrecy = value
        case .flag(.cleartext, let value): transport.allowsCleartext = value
        case .flag(.renegotiation, let value): transport.allowsRenegotiation = value
        case .flag(.transparency, let value): requirements.transparency = value ? material.logs : nil
        case .flag(.weakCertificates, let value): requirements.allowsWeakCertificates = value
        case .flag(.fetchIntermediates, let value): requirements.fetchesIntermediates = value
        case .flag(.strict, let value): requirements.isStrict = value
        case .flag(.lifetimeLimits, let value): requirements.limitsLifetime = value
        case .flag(.upgrade, let value): upgrades = value
        case .flag: break
        }
    }
}

extension Rule {
    /// The value of one of the settings that a pin file may hold, whether stated or built in.
    package func value(of setting: Setting) -> SettingValue {
        if let stated = statement(of: setting) { return stated.value }
        return switch setting {
        case .pins: .pins(pins)
        case .anchors: .anchors(anchors)
        case .revocation: .revocation(requirements.revocation)
        case .minTLS: .minTLS(transport.minimumVersion)
        default: .flag(setting, setting == .forwardSecrecy)
        }
    }
}
