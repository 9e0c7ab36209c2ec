import Support

/// Reads rules in pingate's own format: `defaults` and `hosts` in pingate.yaml, and native pin files.
struct RuleReader {
    enum FileKind {
        /// pingate.yaml, with the names that it defines for its rules to use.
        case configuration(callers: Set<CallerName>, credentials: Set<String>)
        case pinFile
    }

    private static let ruleKeys =
        Setting.allCases.filter { $0.section == nil }.map(\.key) + Setting.Section.allCases.map(\.rawValue)
    private static let pinFileKeys = Setting.allCases.filter(\.isAllowedInPinFile)
        .map { $0.isUnderTransport ? "transport" : $0.key }.distinct

    let builder: RuleBuilder
    let fileKind: FileKind

    var sources: SourceReader { builder.reader }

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
                let pattern = try pattern(namedBy: field)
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

    private func pattern(namedBy field: Node.Field) throws(Problem) -> HostPattern {
        do {
            return try HostPattern(parsing: field.key)
        } catch {
            throw error.located(at: field.place)
        }
    }

    /// The settings of one rule. A nil pattern stands for `defaults`.
    func statements(in rule: Node, for pattern: HostPattern?) throws(Problem) -> [Statement] {
        var statements: [Statement] = []
        for field in try rule.fields(like: "{pins: {ca: [sha256/…]}}") {
            builder.attempt { () throws(Problem) in
                if let section = Setting.Section(rawValue: field.key) {
                    for inner in try field.value.fields(like: section.example) {
                        let setting = try setting(named: inner, in: section)
                        statements.append(try read(inner, as: setting, for: pattern))
                    }
                } else {
                    statements.append(try read(field, as: setting(named: field), for: pattern))
                }
            }
        }
        builder.attempt { () throws(Problem) in try refuseRepeats(in: statements) }
        return statements
    }

    /// A key of a section has two spellings, nested and dotted, so YAML does not see that it is repeated.
    private func refuseRepeats(in statements: [Statement]) throws(Problem) {
        var places: [Setting: SourceLine] = [:]
        for statement in statements {
            let setting = statement.value.setting
            guard let first = places.updateValue(statement.place, forKey: setting) else { continue }
            throw Problem(
                "`\(setting)` is repeated; \(first) sets it too", at: statement.place, hint: "remove one")
        }
    }

    private func read(_ field: Node.Field, as setting: Setting, for pattern: HostPattern?) throws(Problem)
        -> Statement
    {
        if case .pinFile = fileKind, !setting.isAllowedInPinFile {
            throw Problem(
                "a pin file may not set \(field.key.quoted)", at: field.place,
                hint: "move it to pingate.yaml; a pin file holds only "
                    + Self.pinFileKeys.joined(separator: ", "))
        }
        if setting.declaration.allowedIn == .singleHostRule, pattern?.isSingleHost != true {
            throw Problem(
                "`\(setting)` is an exception for one host, so \(pattern?.description ?? "`defaults`") may not set it",
                at: field.place, hint: "move it under the exact name or address of each host that needs it")
        }
        return Statement(try setting.declaration.read(field, with: self), at: field.place, for: pattern)
    }

    private func setting(named field: Node.Field, in section: Setting.Section) throws(Problem) -> Setting {
        if let setting = Setting(rawValue: "\(section).\(field.key)") { return setting }
        throw field.unknown(in: "`\(section)`", known: section.settings.map(\.key))
    }

    private func setting(named field: Node.Field) throws(Problem) -> Setting {
        // This takes `transport.min_tls` too, so that advice can be pasted as it is printed.
        if let setting = Setting(rawValue: field.key) { return setting }
        var problem = field.unknown(in: "a rule", known: Self.ruleKeys)
        if let section = Setting.allCases.first(where: { $0.key == field.key })?.section {
            problem.hint = "indent it under `\(section)`"
        }
        if PinSetReader.Key(rawValue: field.key) != nil { problem.hint = "indent it under `pins`" }
        if field.key.hasPrefix("limits.") { problem.hint = "move it to the top level of pingate.yaml" }
        throw problem
    }

    /// Refuses a name that the top-level `callers` does not define.
    func knownCaller(_ name: String, at place: SourceLine) throws(Problem) -> CallerName {
        if case .configuration(let known, _) = fileKind, !known.contains(CallerName(name)) {
            throw Self.undefined("caller", named: name, among: known.map(\.text), at: place)
        }
        return CallerName(name)
    }

    /// Refuses a name that the top-level `credentials` does not define.
    func knownCredential(_ name: String, at place: SourceLine) throws(Problem) -> String {
        if case .configuration(_, let known) = fileKind, !known.contains(name) {
            throw Self.undefined("credential", named: name, among: Array(known), at: place)
        }
        return name
    }

    private static func undefined(
        _ kind: String, named name: String, among known: [String], at place: SourceLine
    )
        -> Problem
    {
        let suggestion = name.nearest(among: known.sorted()).map { "did you mean \($0.quoted)?" }
        return Problem(
            "no \(kind) is named \(name.quoted)", at: place,
            hint: suggestion ?? "define it under the top-level `\(kind)s`")
    }
}

extension Setting.Section {
    fileprivate var example: String {
        switch self {
        case .transport: "transport: {min_tls: \"1.2\"}"
        case .limits: "limits: {connect_timeout: 2s}"
        }
    }
}
