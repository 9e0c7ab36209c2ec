import Support

/// A departure from the pin files that pingate.yaml names.
package struct PinFileSelection {
    /// Files or folders on trial. Each file replaces any of the same name, and wins a disagreement with others.
    let candidates: [FilePath]
    let excludes: (FilePath) -> Bool

    package init(candidates: [FilePath] = [], excluding: @escaping (FilePath) -> Bool = { _ in false }) {
        self.candidates = candidates
        excludes = excluding
    }
}

/// Finds pin files, and hands each to the reader of its format.
struct PinFiles {
    private static let depthLimit = 8
    /// What is kept beside pin files: the certificates that they name, and notes.
    private static let companionEndings = [
        ".pem", ".crt", ".cer", ".der", ".p7b", ".p7c", ".csr", ".crl", ".pub", ".key", ".md",
    ]

    let builder: RuleBuilder
    private let selection: PinFileSelection
    private(set) var files: [FilePath] = []
    private var seen: Set<FilePath> = []
    private var replacedNames: Set<String> = []
    private var isReadingCandidates = false

    init(builder: RuleBuilder, selection: PinFileSelection) {
        self.builder = builder
        self.selection = selection
    }

    /// Candidates come first, so that the files that they replace are known.
    mutating func readCandidates() {
        isReadingCandidates = true
        defer { isReadingCandidates = false }
        for path in selection.candidates {
            builder.attempt { () throws(Problem) in try read(path, namedAt: nil) }
        }
    }

    /// Reads a file, or all the pin files in and below a folder.
    mutating func read(_ path: FilePath, namedAt place: SourceLine?, depth: Int = 0) throws(Problem) {
        guard isReadingCandidates || !selection.excludes(path), seen.insert(path).inserted else { return }
        guard case .folder(let names) = builder.reader.item(at: path) else {
            if isReadingCandidates {
                builder.candidates.insert(path)
                replacedNames.insert(path.name)
            } else if replacedNames.contains(path.name) {
                return
            }
            files.append(path)
            builder.attempt { () throws(Problem) in
                try Self.parse(builder.reader.bytes(of: path, namedAt: place), from: path, into: builder)
            }
            return
        }
        guard depth < Self.depthLimit else {
            throw Problem(
                "\(path) is more than \(Self.depthLimit) folders deep", at: place,
                hint: "look for a link that leads back to a folder above it")
        }
        for name in names where !Self.isCompanion(name.lowercased()) {
            try read(path.resolving(name), namedAt: place, depth: depth + 1)
        }
    }

    /// `raw` is where Android keeps the anchors that its configuration names.
    private static func isCompanion(_ name: String) -> Bool {
        ["raw", "readme", "readme.txt", "license", "codeowners"].contains(name)
            || companionEndings.contains(where: name.hasSuffix)
    }

    /// The format is told by the content, never by the name.
    static func parse(_ bytes: [UInt8], from file: FilePath, into builder: RuleBuilder) throws(Problem) {
        if BinaryPropertyList.recognises(bytes) {
            return try InfoPlistReader(builder: builder).read(BinaryPropertyList.root(of: bytes, from: file))
        }
        let text = String(savedText: bytes)
        if SavedHeaders.recognises(text) { return try SavedHeaders(builder: builder, file: file).read(text) }
        guard text.first(where: { !$0.isWhitespace }) == "<" else {
            let document = try YAMLReader.document(text, from: file)
            return try RuleReader(builder: builder, authority: .pinFile).readPinFile(document)
        }
        let root = try XMLElement.root(of: text, from: file)
        switch root.name {
        case "plist", "dict": try InfoPlistReader(builder: builder).read(Node(propertyList: root))
        case "network-security-config": try AndroidReader(builder: builder).read(root)
        default:
            throw Problem(
                "an XML file that starts with \(root.name.quoted) is not a pin file", at: root.place,
                hint: "give an Info.plist or a network_security_config.xml")
        }
    }
}
