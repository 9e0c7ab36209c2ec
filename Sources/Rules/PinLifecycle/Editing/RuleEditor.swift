import Addresses
import PKI
import Policy
import Support
import Trust

/// Adds pins and anchors for one endpoint, in memory, to the files that state them.
///
/// A pattern's list grows where it is written. A value from `defaults` is copied to the host's own entry first,
/// so that one partner's CA is never trusted for every host.
struct RuleEditor {
    private let configuration: Configuration
    private let host: HostPattern
    private let rule: Rule
    private var touched: [FilePath] = []
    /// The configuration's files with the edits made.
    private(set) var sources: SourceSnapshot
    private(set) var touchesForeignFile = false

    init(of configuration: Configuration, for endpoint: Endpoint) {
        self.configuration = configuration
        rule = configuration.rules.rule(for: endpoint)
        sources = configuration.sources
        let withPort = HostPattern(.exact(endpoint.host), port: endpoint.port)
        host =
            configuration.place(ofEntryFor: withPort) == nil ? HostPattern(.exact(endpoint.host)) : withPort
    }

    var edits: [FileEdit] {
        touched.distinct.compactMap { file in
            let old = configuration.sources.bytes(of: file)
            guard let new = sources.bytes(of: file), new != old else { return nil }
            return FileEdit(file: file, old: old, new: new)
        }
    }

    mutating func addAnchor(_ anchor: Certificate) {
        let stating = statements(of: .anchors)
        guard stating.isEmpty else {
            for statement in stating where !statement.isForeign {
                let name = save(anchor, beside: statement.place.file)
                edit(statement.place.file) {
                    $0.append(name, about: anchor.remark, toListAt: Self.keys(of: statement))
                }
            }
            return
        }
        let file = fileOfHost
        let inherited = rule[RuleKeys.anchors].map { name(of: $0, in: file) }
        let list = Self.flowList(inherited + [save(anchor, beside: file)])
        edit(file) { [host] in $0.add(list, at: ["hosts", host.description, "anchors"]) }
    }

    mutating func addPins(_ added: [(position: PinPosition, certificate: Certificate)]) {
        guard var pins = rule.pins, !added.isEmpty else { return }
        let stating = statements(of: .pins)
        for (position, certificate) in added {
            for statement in stating { add(certificate, at: position, to: statement) }
            pins[position].append(certificate.pin)
        }
        guard stating.isEmpty else { return }
        var fields = pins.positions.map { "\"\($0)\": \(Self.flowList(pins[$0].map(\.description)))" }
        if let day = pins.expires { fields.append("\"expires\": \"\(day)\"") }
        if !pins.enforce { fields.append("\"enforce\": false") }
        edit(fileOfHost) { [host] in
            $0.add("{\(fields.joined(separator: ", "))}", at: ["hosts", host.description, "pins"])
        }
    }

    private mutating func add(_ certificate: Certificate, at position: PinPosition, to statement: Statement) {
        guard let pins = statement.value.pins else { return }
        if statement.isForeign { touchesForeignFile = true }
        edit(statement.place.file) { text in
            if statement.isForeign {
                // One app's Android file has under `any` what its iOS file has under `ca`.
                let siblings = pins[position].isEmpty ? pins.all : pins[position]
                text.add(certificate.pin, besideOneOf: siblings, from: statement.place.line ?? 1)
            } else {
                let keys = Self.keys(of: statement)
                text.append(
                    certificate.pin.description, about: certificate.remark,
                    toListAt: text.hasMap(at: keys) ? keys + [position.rawValue] : keys)
            }
        }
    }

    /// Every statement of the pattern that decides a setting, since files that agree must go on agreeing.
    /// Empty if no pattern decides it.
    private func statements(of setting: Setting) -> [Statement] {
        guard let pattern = rule.pattern(of: setting) else { return [] }
        return configuration.rules.statements.filter { $0.pattern == pattern && $0.value.setting == setting }
    }

    /// The file in pingate's own format that says most about the host.
    private var fileOfHost: FilePath {
        let own = configuration.rules.statements.filter { $0.pattern == host }
        let inherited = Setting.allCases.compactMap(rule.statement(of:)).filter { $0.pattern != nil }
        return (own + inherited).first { !$0.isForeign }?.place.file ?? configuration.file
    }

    private mutating func edit(_ file: FilePath, _ change: (inout SavedText) -> Void) {
        guard var text = sources.bytes(of: file).flatMap(SavedText.init) else { return }
        change(&text)
        sources.set(text.bytes, for: file)
        touched.append(file)
    }

    /// Returns the path by which `file` names the saved certificate.
    private mutating func save(_ certificate: Certificate, beside file: FilePath) -> String {
        guard case .exact(let name) = host.hosts else { return "" }
        let written = "certs/" + certificate.fileName(for: name)
        sources.set(Array(certificate.pem.utf8), for: file.folder.resolving(written))
        touched.append(file.folder.resolving(written))
        return written
    }

    private mutating func name(of anchor: Anchor, in file: FilePath) -> String {
        guard case .file(let loaded) = anchor else { return anchor.description }
        let isElsewhere = loaded.file.relative(to: configuration.file.folder).text.hasPrefix("../")
        let written =
            isElsewhere && loaded.file.text.hasPrefix("/")
            ? loaded.file : loaded.file.relative(to: file.folder)
        sources.alias(loaded.file, as: file.folder.resolving(written.text))
        return written.text
    }

    private static func keys(of statement: Statement) -> [String] {
        ["hosts", statement.pattern?.description ?? "", statement.value.setting.rawValue]
    }

    static func flowList(_ items: [String]) -> String {
        "[\(items.map(\.json.text).joined(separator: ", "))]"
    }
}
