import Support

/// Pin files to read besides those that pingate.yaml names, and files to leave out.
package struct PinFileSelection {
    /// Files or folders to try before they are deployed. A candidate replaces any pin file of the same name,
    /// and wins a disagreement with any other.
    let candidates: [FilePath]
    /// Whether the candidates replace all the other pin files.
    let standsAlone: Bool
    /// Whether the shell has just emptied this pin file, or included file, to hold the command's output.
    let isOutput: (FilePath) -> Bool

    package init(
        candidates: [FilePath] = [], standsAlone: Bool = false,
        isOutput: @escaping (FilePath) -> Bool = { _ in false }
    ) {
        self.candidates = candidates
        self.standsAlone = standsAlone
        self.isOutput = isOutput
    }
}

/// Finds pin files, and hands each to the reader of its format.
struct PinFiles {
    private static let depthLimit = 8
    /// What is kept beside pin files: the certificates that they name, and notes.
    private static let companionEndings = [
        ".pem", ".crt", ".cer", ".der", ".p7b", ".p7c", ".p12", ".pfx", ".csr", ".crl", ".pub", ".key", ".md",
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
            // Even an empty folder is a candidate. With none at all, the whole configuration would be on trial.
            builder.candidates.insert(path)
            builder.attempt { () throws(Problem) in try read(path, namedAt: nil) }
        }
    }

    /// Reads a file, or all the pin files in and below a folder.
    mutating func read(_ path: FilePath, namedAt place: SourceLine?, depth: Int = 0) throws(Problem) {
        let isLeftOut = selection.standsAlone || selection.isOutput(path)
        guard isReadingCandidates || !isLeftOut, seen.insert(path).inserted else { return }
        guard case .folder(let names) = builder.reader.item(at: path) else {
            readFile(path, namedAt: place)
            return
        }
        try Self.requireShallow(path, depth: depth, namedAt: place)
        for name in names where !Self.isCompanion(name.lowercased()) {
            try read(path.resolving(name), namedAt: place, depth: depth + 1)
        }
    }

    static func requireShallow(_ folder: FilePath, depth: Int, namedAt place: SourceLine?) throws(Problem) {
        guard depth >= depthLimit else { return }
        throw Problem(
            "\(folder) is more than \(depthLimit) folders deep", at: place,
            hint: "look for a link that leads back to a folder above it")
    }

    private mutating func readFile(_ file: FilePath, namedAt place: SourceLine?) {
        if isReadingCandidates {
            builder.candidates.insert(file)
            replacedNames.insert(file.name)
        } else if replacedNames.contains(file.name) {
            return
        }
        files.append(file)
        builder.attempt { () throws(Problem) in
            try Self.parse(builder.reader.bytes(of: file, namedAt: place), from: file, into: builder)
        }
    }

    /// Whether a folder's entry is not a pin file. `raw` is where Android keeps its anchors.
    static func isCompanion(_ name: String) -> Bool {
        ["raw", "readme", "readme.txt", "license", "codeowners", "owners"].contains(name)
            || companionEndings.contains(where: name.hasSuffix)
    }

    /// The format is told by the content, never by the name.
    static func parse(_ bytes: [UInt8], from file: FilePath, into builder: RuleBuilder) throws(Problem) {
        if BinaryPropertyList.recognises(bytes) {
            try InfoPlistReader(builder: builder).read(BinaryPropertyList.root(of: bytes, from: file))
            return
        }
        let text = String(savedText: bytes)
        if SavedHeaders.recognises(text) {
            try SavedHeaders(builder: builder, file: file).read(text)
        } else if text.first(where: { !$0.isWhitespace }) == "<" {
            try parseXML(XMLElement.root(of: text, from: file), into: builder)
        } else {
            let document = try YAMLReader.document(text, from: file)
            try RuleReader(builder: builder, fileKind: .pinFile).readPinFile(document)
        }
    }

    private static func parseXML(_ root: XMLElement, into builder: RuleBuilder) throws(Problem) {
        switch root.name {
        case "plist", "dict": try InfoPlistReader(builder: builder).read(Node(propertyList: root))
        case "network-security-config": try AndroidReader(builder: builder).read(root)
        case _ where root.isOtherAndroidResource:
            builder.warn(
                "passed over this Android resource, since \(root.name.quoted) says nothing of pins",
                at: root.place,
                hint: "only a network-security-config is read; the file may stay or go")
        default:
            throw Problem(
                "an XML file that starts with \(root.name.quoted) is not a pin file", at: root.place,
                hint: "give an Info.plist or a network_security_config.xml")
        }
    }
}

extension XMLElement {
    /// The roots of the files that most apps keep beside their network security configuration.
    private static let usualResources = [
        "full-backup-content", "data-extraction-rules", "paths", "locale-config", "PreferenceScreen",
        "shortcuts",
        "searchable", "appwidget-provider",
    ]

    /// Whether this root belongs to another file of an app's `res/xml`. A network security configuration whose
    /// root is misspelt does not count, or its pins would be lost.
    fileprivate var isOtherAndroidResource: Bool {
        let folder = place.file.folder.name
        let isInResources = folder == "xml" || folder.hasPrefix("xml-")
        let hasSecuritySettings = children.contains { ["base-config", "domain-config"].contains($0.name) }
        return (isInResources || Self.usualResources.contains(name)) && !hasSecuritySettings
    }
}
