import PKI
import Support
import Trust

/// The one way that loading reaches the disk. Each path is read once, and each file parsed once.
final class SourceReader {
    private(set) var snapshot: SourceSnapshot
    private let readsDisk: Bool
    /// The folder that relative paths start from.
    private let root: FilePath
    /// The paths that the command line names. Only these may be pipes.
    private let operands: [FilePath]
    /// A warning for each thing in a file of certificates, CRLs or pins that is of no use there.
    private(set) var passedOver: [Problem] = []
    private var pools: [PeerRole: [FilePath: LoadedFile<CertificatePool>]] = [:]
    private var lists: [FilePath: LoadedFile<[RevocationList]>] = [:]
    private var keys: [FilePath: [PinnedKey]] = [:]

    /// With a snapshot, the disk is never touched.
    init(replaying snapshot: SourceSnapshot? = nil, operands: [FilePath] = [], in root: FilePath = ".") {
        self.root = root
        self.operands = operands
        self.snapshot = snapshot ?? SourceSnapshot()
        readsDisk = snapshot == nil
    }

    func limitFiles(toBytes limit: Int) { snapshot.fileSizeLimit = limit }

    func item(at path: FilePath) -> SourceSnapshot.Item {
        if let known = snapshot.items[path.text] { return known }
        guard readsDisk else { return .missing }
        let item = SourceSnapshot.Item(
            reading: root.resolving(path.text), limit: snapshot.readLimit,
            mayBeStream: operands.contains(path))
        snapshot.items[path.text] = item
        return item
    }

    /// An error points to `place`, the line that names the file.
    func bytes(of file: FilePath, namedAt place: SourceLine?) throws(Problem) -> [UInt8] {
        switch item(at: file) {
        case .file(let data, _) where data.count > snapshot.fileSizeLimit:
            throw Problem(
                "\(file) is larger than the limit of \(snapshot.fileSizeLimit) bytes", at: place,
                hint: "check that this is the file you meant, or raise `limits.file_bytes`")
        case .file(let data, _): return [UInt8](data)
        case .folder: throw Problem("\(file) is a folder", at: place, hint: "name a file")
        case .unreadable(let message, let hint): throw Problem(message, at: place, hint: hint)
        case .missing:
            throw Problem(
                "\(file) does not exist", at: place,
                hint: place == nil ? "check the path" : "a path is relative to the file that names it")
        }
    }

    func certificates(in file: FilePath, for role: PeerRole = .server, namedAt place: SourceLine)
        throws(Problem) -> LoadedFile<CertificatePool>
    {
        if let known = pools[role]?[file] { return known }
        let contents = try keyFile(file, namedAt: place)
        let loaded = LoadedFile(file: file, contents: try CertificatePool(contents, for: role))
        // What stands in for a private key has a warning of its own.
        let heldPrivateKey = heldPrivateKey(file)
        for entry in contents.entriesBesidesCertificates {
            switch entry.content {
            case .publicKey where heldPrivateKey, .unopenedKey where heldPrivateKey: continue
            default: passedOver.append(entry.passedOver)
            }
        }
        pools[role, default: [:]][file] = loaded
        return loaded
    }

    private func keyFile(_ file: FilePath, namedAt place: SourceLine) throws(Problem) -> KeyFile {
        let contents = try KeyFile(bytes(of: file, namedAt: place), from: file)
        guard !contents.isUnredacted else {
            throw Problem(
                "the file holds a private key or a PKCS#12 store under another label",
                at: SourceLine(file: file),
                hint: "take that block out")
        }
        passedOver += contents.entries.compactMap {
            $0.content.certificate?.keyObstacle?.located(at: $0.place)
        }
        return contents
    }

    func revocationLists(in file: FilePath, namedAt place: SourceLine) throws(Problem)
        -> LoadedFile<[RevocationList]>
    {
        if let known = lists[file] { return known }
        let contents = try RevocationList.all(in: bytes(of: file, namedAt: place), from: file) { entry in
            // What stands in for a private key has a warning of its own.
            if case .otherBlock(let label) = entry.content, label.hasSuffix(" KEY"), heldPrivateKey(file) {
                return
            }
            passedOver.append(entry.passedOver)
        }
        let loaded = LoadedFile(file: file, contents: contents)
        lists[file] = loaded
        return loaded
    }

    func pinnedKeys(in file: FilePath, namedAt place: SourceLine) throws(Problem) -> [PinnedKey] {
        if let known = keys[file] { return known }
        let contents = try keyFile(file, namedAt: place)
        let found = try PinnedKey.all(in: contents)
        passedOver += PinnedKey.passedOver(in: contents)
        keys[file] = found
        return found
    }

    /// The system's root certificates, unparsed. Nil if a replayed snapshot has none.
    func systemBundle() throws(Problem) -> LoadedFile<[UInt8]>? {
        if readsDisk { snapshot.systemRoots = try SystemRoots.file().text }
        guard let file = snapshot.systemRoots.map({ FilePath($0) }) else { return nil }
        return LoadedFile(file: file, contents: try bytes(of: file, namedAt: nil))
    }

    /// The certificates in the files that were read as pins.
    var pinnedCertificates: [Pin: [Certificate]] {
        Dictionary(grouping: keys.values.joined().compactMap(\.certificate), by: \.pin)
    }

    var filesWithPrivateKeys: [FilePath] { snapshot.paths.filter(heldPrivateKey) }

    private func heldPrivateKey(_ file: FilePath) -> Bool {
        if case .file(_, heldPrivateKey: true) = item(at: file) { true } else { false }
    }
}
