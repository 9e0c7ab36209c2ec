import Support

/// The files that `include` names, so that each team can keep its hosts, callers and credentials in its own.
struct IncludedFiles {
    private typealias Key = ConfigurationReader.Key

    private static let allowedKeys: [Key] = [.hosts, .callers, .credentials]
    private static let endings = [".yaml", ".yml", ".json"]

    private let builder: RuleBuilder
    private let selection: PinFileSelection
    private var seen: Set<FilePath>
    /// The value of each key, from every file that has it.
    private var sections: [Key: [Node]] = [:]

    /// Errors go to `builder`, and the other files are still read.
    init(
        listedIn list: Node?, by configuration: FilePath, with selection: PinFileSelection = .init(),
        builder: RuleBuilder
    ) {
        self.selection = selection
        self.builder = builder
        seen = [configuration.normalized]
        for item in list?.items ?? [] {
            builder.attempt { () throws(Problem) in try read(item.path(), namedAt: item.place, depth: 0) }
        }
    }

    /// Each file's `hosts`. They stay apart, because two files may set different keys for one pattern.
    var hosts: [Node] { sections[.hosts] ?? [] }

    /// The sections of pingate.yaml, with these files' callers and credentials added.
    func added(to own: ConfigurationReader.Sections) -> ConfigurationReader.Sections {
        var all = own
        for key in [Key.callers, .credentials] {
            // A team that has no callers yet may leave its section empty.
            let further = (sections[key] ?? []).filter { !$0.isEmptySection }
            guard let first = further.first else { continue }
            let parts = [own[key]].compactMap(\.self) + further
            all[key] = Node(content: .map(definitions(in: parts, under: key)), place: first.place)
        }
        return all
    }

    /// A name may be defined only once, so that one team's file cannot redefine another's caller or credential.
    private func definitions(in parts: [Node], under key: Key) -> [Node.Field] {
        var places: [String: SourceLine] = [:]
        var fields: [Node.Field] = []
        for part in parts {
            builder.attempt { () throws(Problem) in
                for field in try part.fields(like: "\(key.rawValue): {NAME: {…}}") {
                    if let first = places.updateValue(field.place, forKey: field.key) {
                        throw Problem(
                            "\(field.key.quoted) is already defined under `\(key.rawValue)` at \(first)",
                            at: field.place, hint: "rename one, or remove it")
                    }
                    fields.append(field)
                }
            }
        }
        return fields
    }

    private mutating func read(_ path: FilePath, namedAt place: SourceLine, depth: Int) throws(Problem) {
        guard !selection.isOutput(path), seen.insert(path.normalized).inserted else { return }
        switch builder.reader.item(at: path) {
        case .folder(let names):
            try PinFiles.requireShallow(path, depth: depth, namedAt: place)
            for name in names where !PinFiles.isCompanion(name.lowercased()) {
                let builder = builder
                builder.attempt { () throws(Problem) in
                    try read(entry: path.resolving(name), namedAt: place, depth: depth + 1)
                }
            }
        case .missing where path.name.contains("*"):
            throw Problem("`include` takes no wildcards", at: place, hint: "name the folder, \(path.folder)")
        default:
            try readFile(path, namedAt: place)
        }
    }

    private mutating func read(entry: FilePath, namedAt place: SourceLine, depth: Int) throws(Problem) {
        let isYAML = Self.endings.contains(where: entry.name.lowercased().hasSuffix)
        if !isYAML, case .file = builder.reader.item(at: entry) {
            builder.warn(
                "passed over this file, since its name does not end in .yaml, .yml or .json",
                at: SourceLine(file: entry), hint: "rename it, or move it out of the included folder")
            return
        }
        try read(entry, namedAt: place, depth: depth)
    }

    private mutating func readFile(_ file: FilePath, namedAt place: SourceLine) throws(Problem) {
        let text = String(savedText: try builder.reader.bytes(of: file, namedAt: place))
        let fields = try YAMLReader.document(text, from: file).fields(like: "hosts: {api.bank.example: {…}}")
        let allowed = Self.allowedKeys.map(\.rawValue)
        for field in fields {
            guard let key = Key(rawValue: field.key) else {
                throw field.unknown(in: "an included file", known: allowed)
            }
            guard Self.allowedKeys.contains(key) else {
                throw Problem(
                    "an included file may not set \(field.key.quoted)", at: field.place,
                    hint: "move it to pingate.yaml; this file holds only \(allowed.joined(separator: ", "))")
            }
            sections[key, default: []].append(field.value)
        }
        guard fields.contains(where: { !$0.value.isNull }) else {
            throw Problem(
                "the included file is empty, as if half written", at: SourceLine(file: file),
                hint: "write `hosts: {}` in it if that is meant, or remove it")
        }
    }
}

extension Node {
    fileprivate var isEmptySection: Bool {
        if case .map(let fields) = content { fields.isEmpty } else { isNull }
    }
}
