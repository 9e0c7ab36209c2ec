import Addresses
import Support
import Trust

/// The settings in force for one host and port, and the place in the files that each comes from.
package struct Rule: Sendable {
    /// From the loosest to the strictest.
    package enum Action: String, CaseIterable, Sendable {
        case allow
        /// Passes, and records what `deny` would have blocked.
        case report
        case deny
    }

    package enum Mode: String, CaseIterable, Sendable { case intercept, passthrough }

    /// What a partner sees of a request's trace, from the most to the least.
    package enum TraceSharing: String, CaseIterable, Sendable {
        /// A `traceparent` that names the gateway's span, if it has one.
        case replace
        /// Whatever the caller sent.
        case pass
        case remove
    }

    /// What travels inside the TLS connection.
    package enum Payload: String, CaseIterable, Sendable {
        case http, bytes, postgres, smtp

        /// Whether a connection begins in cleartext, and TLS is asked for in the protocol's own words.
        package var usesStartTLS: Bool { self == .postgres || self == .smtp }
    }

    /// The most specific pattern that matches. Nil if only `defaults` applies.
    package let pattern: HostPattern?
    /// The line of the most specific pattern that matches.
    package let place: SourceLine?
    /// At most one for each setting. A setting without a statement has its built-in value.
    private let statements: [Statement]
    private let material: TrustMaterial

    init(statements: [Statement], for pattern: HostPattern?, at place: SourceLine?, material: TrustMaterial) {
        self.pattern = pattern
        self.statements = statements
        self.place = place
        self.material = material
    }

    /// The value in force, whether stated or built in.
    package subscript<Value>(key: RuleKey<Value>) -> Value {
        guard let stated = statement(of: key.setting)?.value[key] else { return key.builtIn }
        return stated
    }

    /// The value in force, for code that treats all settings alike.
    package func value(of setting: Setting) -> SettingValue {
        statement(of: setting)?.value ?? setting.declaration.builtInValue
    }

    /// The value in force, in the shape that a file gives it.
    package func json(of setting: Setting) -> JSON { setting.declaration.json(in: self) }

    /// Nil when the value is the built-in one.
    package func statement(of setting: Setting) -> Statement? {
        statements.first { $0.value.setting == setting }
    }

    /// Nil when the value is the built-in one.
    package func place(of setting: Setting) -> SourceLine? { statement(of: setting)?.place }

    /// Nil when the value comes from `defaults`, from a global switch, or is built in.
    package func pattern(of setting: Setting) -> HostPattern? { statement(of: setting)?.pattern }

    /// This rule without whatever `held` takes away. Each key's `Restriction` says what that is.
    func restricted(by held: Rule) -> Rule {
        let restricted = Setting.allCases.compactMap { statement(of: $0, restrictedBy: held) }
        return Rule(statements: restricted, for: pattern, at: place, material: material)
    }

    private func statement(of setting: Setting, restrictedBy held: Rule) -> Statement? {
        let own = statement(of: setting)
        let heldStatement = held.statement(of: setting)
        if own == nil, heldStatement == nil { return nil }
        // A pattern's denial covers more than that of `defaults`: it stops the gateway's own fetches too.
        if setting == .action, held.action == .deny, !actionIsFromPattern { return heldStatement }

        let restricted = setting.declaration.value(in: self, restrictedBy: held)
        if restricted == value(of: setting) { return own }
        if restricted == held.value(of: setting) { return heldStatement }
        return (heldStatement ?? own).map { Statement(restricted, at: $0.place, for: $0.pattern) }
    }
}

/// Short names for the settings that are read in many places, and the groups that other modules take whole.
extension Rule {
    package var action: Action { self[RuleKeys.action] }
    /// False when the action is only that of `defaults`, or the built-in one.
    package var actionIsFromPattern: Bool { pattern(of: .action) != nil }
    /// Nil for any port.
    package var ports: Set<UInt16>? { self[RuleKeys.ports] }
    /// Nil for any known caller.
    package var callers: Set<CallerName>? { self[RuleKeys.callers] }
    package var headers: [FixedHeader] { self[RuleKeys.headers] }
    /// Nil for any request.
    package var requests: RequestRules? { self[RuleKeys.requests] }
    package var pins: PinSet? { self[RuleKeys.pins] }
    package var upgrades: Bool { self[RuleKeys.upgrade] }
    package var mode: Mode { self[RuleKeys.mode] }
    package var payload: Payload { self[RuleKeys.payload] }
    package var offersHTTP2: Bool { self[RuleKeys.http2] }
    package var via: ParentProxy? { self[RuleKeys.via] }
    /// In order of preference. Empty if the host's own name is dialled.
    package var connectTo: [Endpoint] { self[RuleKeys.connectTo] }
    package var sourceAddress: IPAddress? { self[RuleKeys.sourceAddress] }
    package var privateAddresses: PrivateAddresses { self[RuleKeys.privateAddresses] }

    /// Every credential that some request gets, as keys of `Configuration.credentials`.
    package var credentialNames: [String] {
        let ofEntries = (requests?.entries ?? []).compactMap(\.effect.credentials)
        return ([self[RuleKeys.credential]] + ofEntries).flatMap { $0.lists.joined() }.distinct
    }

    /// Every identity that some caller gets.
    package var identityNames: [String] { self[RuleKeys.identity].names }

    /// A caller that a by-caller map leaves out gets no identity, never another caller's or a wider rule's.
    package func identity(for caller: CallerName?) -> String? {
        switch self[RuleKeys.identity] {
        case .anonymous: nil
        case .always(let name): name
        case .byCaller(let names): caller.flatMap { names[$0] }
        }
    }

    package var connection: ConnectionSettings { ConnectionSettings(of: self) }

    package var transport: TransportPolicy {
        TransportPolicy(
            minimumVersion: self[RuleKeys.minTLS],
            requiresForwardSecrecy: self[RuleKeys.forwardSecrecy],
            allowsCleartext: self[RuleKeys.cleartext],
            allowsRenegotiation: self[RuleKeys.renegotiation])
    }

    /// The first use of the system's roots parses them, unless `RuleTable.prepare()` has done so.
    package var trust: TrustRequirements {
        TrustRequirements(
            anchors: self[RuleKeys.anchors].map(material.certificates(of:)),
            intermediates: self[RuleKeys.intermediates].map(\.contents),
            fetchesIntermediates: self[RuleKeys.fetchIntermediates],
            pins: pins,
            revocation: self[RuleKeys.revocation],
            revocationLists: self[RuleKeys.crls].flatMap(\.contents),
            transparency: self[RuleKeys.transparency] ? material.logs : nil,
            isStrict: self[RuleKeys.strict],
            limitsLifetime: self[RuleKeys.lifetimeLimits],
            allowsWeakCertificates: self[RuleKeys.weakCertificates],
            serverName: self[RuleKeys.serverName],
            allowsCommonName: self[RuleKeys.commonName])
    }
}
