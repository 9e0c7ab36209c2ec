import Addresses
import Support
import Trust

/// Reads rules in pingate's own format: `defaults` and `hosts` in pingate.yaml, and native pin files.
struct RuleReader {
    enum Authority {
        case configuration(callers: Set<CallerName>, credentials: Set<String>)
        /// May say how a host is verified, and nothing about access, identities or routes.
        case pinFile
    }

    private static let ruleKeys = Setting.allCases.filter { !$0.isUnderTransport }.map(\.key) + ["transport"]
    private static let transportKeys = Setting.allCases.filter(\.isUnderTransport).map(\.key)
    private static let pinFileKeys = ["pins", "anchors", "transport", "revocation"]

    let builder: RuleBuilder
    let authority: Authority

    func readPinFile(_ document: Node) throws(Problem) {
        var hosts: Node?
        for field in try document.fields(like: "hosts: {api.bank.example: {pins: {ca: [sha256/…]}}}") {
            guard field.key == "hosts" else {
                throw Problem(
                    "\(field.key.quoted) is not a key of a pin file", at: field.place,
                    hint: "a pin file has only \"hosts\", with each host indented under it")
            }
            hosts = field.value
        }
        guard let hosts, !hosts.isNull else {
            throw Problem(
                "the pin file is empty, as if half written", at: SourceLine(file: document.place.file),
                hint: "write `hosts: {}` in it if that is meant, or remove it")
        }
        try readHosts(hosts)
    }

    func readHosts(_ node: Node) throws(Problem) {
        var seen: [HostPattern: SourceLine] = [:]
        for field in try node.fields(like: "hosts: {api.bank.example: {pins: …}}") {
            builder.attempt { () throws(Problem) in
                let pattern: HostPattern
                do throws(Problem) { pattern = try HostPattern(parsing: field.key) } catch {
                    throw error.located(at: field.place)
                }
                if let first = seen.updateValue(field.place, forKey: pattern) {
                    throw Problem(
                        "the host \(pattern) is repeated; \(first) spells it another way", at: field.place,
                        hint: "join the two, or remove one")
                }
                guard !field.value.isNull else {
                    throw Problem(
                        "\(pattern) has no settings", at: field.place, hint: "indent its settings under it")
                }
                builder.add(try statements(in: field.value, for: pattern), for: pattern, at: field.place)
            }
        }
    }

    func statements(in rule: Node, for pattern: HostPattern?) throws(Problem) -> [Statement] {
        var statements: [Statement] = []
        func read(_ field: Node.Field, as setting: Setting) throws(Problem) {
            statements.append(Statement(try value(of: setting, in: field), at: field.place, for: pattern))
        }
        for field in try rule.fields(like: "{pins: {ca: [sha256/…]}}") {
            builder.attempt { () throws(Problem) in
                try checkAuthority(over: field)
                guard field.key == "transport" else { return try read(field, as: setting(named: field)) }
                for field in try field.value.fields(like: "transport: {min_tls: \"1.2\"}") {
                    guard let setting = Setting(rawValue: "transport." + field.key) else {
                        throw field.unknown(in: "`transport`", known: Self.transportKeys)
                    }
                    try read(field, as: setting)
                }
            }
        }
        return statements
    }

    private func checkAuthority(over field: Node.Field) throws(Problem) {
        guard case .pinFile = authority, !Self.pinFileKeys.contains(field.key),
            Self.ruleKeys.contains(field.key)
        else { return }
        throw Problem(
            "a pin file may not set \(field.key.quoted)", at: field.place,
            hint: "move it to pingate.yaml; a pin file holds only pins, anchors, transport and revocation")
    }

    private func setting(named field: Node.Field) throws(Problem) -> Setting {
        if let setting = Setting(rawValue: field.key), !setting.isUnderTransport { return setting }
        var problem = field.unknown(in: "a rule", known: Self.ruleKeys)
        if Self.transportKeys.contains(field.key) { problem.hint = "indent it under `transport`" }
        if PinSetReader.Key(rawValue: field.key) != nil { problem.hint = "indent it under `pins`" }
        throw problem
    }

    private func value(of setting: Setting, in field: Node.Field) throws(Problem) -> SettingValue {
        let (node, reader) = (field.value, builder.reader)
        switch setting {
        case .action: return .action(try node.choice(of: Rule.Action.self))
        case .mode: return .mode(try node.choice(of: Rule.Mode.self))
        case .protocol: return .payload(try node.choice(of: Rule.Payload.self))
        case .via: return .via(node.isWord("none") ? nil : try ParentProxy(node))
        case .credential: return .credential(node.isWord("none") ? nil : try credential(node))
        case .ports: return .ports(node.isWord("any") ? nil : try ports(node))
        case .callers: return .callers(node.isWord("any") ? nil : try callers(node))
        case .anchors: return .anchors(try anchors(node))
        case .pins: return .pins(try PinSetReader(builder: builder).pinSet(in: field))
        case .identity: return .identity(try identity(node))
        case .minTLS: return .minTLS(try node.tlsVersion())
        case .privateAddresses: return .privateAddresses(try privateAddresses(node))
        case .revocation:
            // YAML 1.1 tools rewrite an unquoted `off` as `false`.
            return .revocation(node.booleanIfAny == false ? .off : try node.choice(of: RevocationMode.self))
        case .crls:
            return .crls(
                try node.items.map { item throws(Problem) in
                    try reader.revocationLists(in: item.path(), namedAt: item.place)
                })
        case .intermediates:
            return .intermediates(
                try node.items.map { item throws(Problem) in
                    try reader.certificates(in: item.path(), namedAt: item.place)
                })
        case .connectTo:
            if node.isWord("none") { return .connectTo(nil) }
            return .connectTo(
                try node.parsed("HOST:PORT") { text throws(Problem) in try Endpoint(parsing: text) })
        case .transparency:
            guard try !node.boolean() || builder.hasTransparencyLogs else {
                throw Problem(
                    "Certificate Transparency cannot be checked without a list of logs", at: field.place,
                    hint: "set `transparency_logs` in pingate.yaml to Google's or Apple's JSON list")
            }
            return .flag(setting, try node.boolean())
        case .forwardSecrecy, .cleartext, .weakCertificates, .renegotiation, .fetchIntermediates, .strict,
            .lifetimeLimits, .upgrade, .http2:
            return .flag(setting, try node.boolean())
        }
    }

    private func ports(_ node: Node) throws(Problem) -> Set<UInt16> {
        let items = try node.nonEmptyItems("ports", hint: "write [443], or `any`")
        return Set(try items.map { item throws(Problem) in UInt16(try item.integer(in: 1...65535)) })
    }

    private func callers(_ node: Node) throws(Problem) -> Set<CallerName> {
        let items = try node.nonEmptyItems("callers", hint: "write `any`, or `action: deny` to admit nobody")
        return Set(
            try items.map { item throws(Problem) in try caller(item.string("a caller"), at: item.place) })
    }

    private func caller(_ name: String, at place: SourceLine) throws(Problem) -> CallerName {
        guard case .configuration(let known, _) = authority, !known.contains(CallerName(name)) else {
            return CallerName(name)
        }
        throw Problem(
            "no caller is named \(name.quoted)", at: place,
            hint: name.nearest(among: known.sorted().map(\.text)).map { "did you mean \($0.quoted)?" }
                ?? "define it under the top-level `callers`")
    }

    private func credential(_ node: Node) throws(Problem) -> String {
        let name = try node.string("a credential's name")
        guard case .configuration(_, let known) = authority, !known.contains(name) else { return name }
        throw Problem(
            "no credential is named \(name.quoted)", at: node.place,
            hint: name.nearest(among: known.sorted()).map { "did you mean \($0.quoted)?" }
                ?? "define it under the top-level `credentials`")
    }

    private func anchors(_ node: Node) throws(Problem) -> [Anchor] {
        let items = try node.nonEmptyItems("anchors", hint: "write `system`, or a certificate file")
        return try items.map { item throws(Problem) in
            if item.isWord("system") { return .system }
            return .file(try builder.reader.certificates(in: item.path(), namedAt: item.place))
        }
    }

    private func identity(_ node: Node) throws(Problem) -> IdentityChoice {
        if node.isWord("none") { return .anonymous }
        guard node.isMap else { return .always(try node.string("an identity's name")) }
        var names: [CallerName: String] = [:]
        for field in try node.fields(like: "{billing: bank-a}") {
            let caller = try caller(field.key, at: field.place)
            if !field.value.isWord("none") { names[caller] = try field.value.string("an identity's name") }
        }
        return names.isEmpty ? .anonymous : .byCaller(names)
    }

    private func privateAddresses(_ node: Node) throws(Problem) -> PrivateAddresses {
        if let isAllowed = node.booleanIfAny { return isAllowed ? .allowed : .refused }
        let items = try node.nonEmptyItems("true, false or ranges", hint: "write it like [10.2.0.0/16]")
        return .within(try items.map { item throws(Problem) in try item.network() })
    }
}
