import Support

/// Finds pin files, and hands each to the reader of its format.
struct PinFiles {
    private static let depthLimit = 8
    /// What is kept beside pin files: the certificates that they name, and notes.
    private static let companionEndings = [
        ".pem", ".crt", ".cer", ".der", ".p7b", ".p7c", ".csr", ".crl", ".pub", ".key", ".md",
    ]

    let builder: RuleBuilder
    /// Files to leave out.
    let excludes: (FilePath) -> Bool
    private(set) var files: [FilePath] = []
    private var seen: Set<FilePath> = []

    init(builder: RuleBuilder, excludes: @escaping (FilePath) -> Bool) {
        self.builder = builder
        self.excludes = excludes
    }

    /// Reads a file, or all the pin files in and below a folder.
    mutating func read(_ path: FilePath, namedAt place: SourceLine?, depth: Int = 0) throws(Problem) {
        guard !excludes(path), seen.insert(path).inserted else { return }
        guard case .folder(let names) = builder.reader.item(at: path) else {
            files.append(path)
            builder.attempt { () throws(Problem) in
                try parse(builder.reader.bytes(of: path, namedAt: place), from: path)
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

    private func parse(_ bytes: [UInt8], from file: FilePath) throws(Problem) {
        let document = try YAMLReader.document(String(savedText: bytes), from: file)
        try RuleReader(builder: builder, authority: .pinFile).readPinFile(document)
    }
}
