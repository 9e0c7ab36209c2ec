import Glibc
import Keychain
import PKI
import Support

/// Secrets on their way from plain files into the keychain. Every file is read, and every conflict found,
/// before anything is stored; everything is read back before any file is touched.
package struct Migration {
    private struct FoundKey {
        let name: String
        let material: KeyMaterial
        let publicKey: [UInt8]
        let chain: [[UInt8]]

        var stage: Stage { chain.isEmpty ? .pending : .current }
    }

    private let service: String?
    private let only: Set<String>
    private let group: String
    private let protection: Protection
    private let keysAreExportable: Bool
    private var items: [Item] = []
    private var keys: [FoundKey] = []
    private var originals: [OriginalFile] = []
    private var isReadBack = false
    package private(set) var warnings: [Problem] = []

    /// `only` names the values to take; an empty set takes all. Without `service`, each file's name is used.
    package init(
        service: String?, only: Set<String>, group: String, protection: Protection, keysAreExportable: Bool
    ) {
        self.service = service
        self.only = only
        self.group = group
        self.protection = protection
        self.keysAreExportable = keysAreExportable
    }

    /// What has been found so far, as people would call it.
    package var names: [String] {
        items.map { ($0.attributes.itemClass == .certificate ? "certificate " : "") + $0.attributes.name }
            + keys.map { "identity \($0.name)" }
    }

    /// Reads a settings file, a key file or a folder of key files. Nothing is stored yet.
    package mutating func add(_ path: FilePath, passwords: @escaping FilePassword.Source) throws {
        if path.isFolder {
            return try addKeyFiles(try path.children().filter(\.isRegularFile), passwords: passwords)
        }
        let contents = try path.read(limit: OriginalFile.sizeLimit)
        if let problem = JavaKeyStore.problem(ifIn: contents) {
            throw problem.located(at: SourceLine(file: path))
        }
        guard !Self.isKeyFile(path, contents) else { return try addKeyFiles([path], passwords: passwords) }
        let settings = try SettingsFile(contents, from: path)
        let (taken, remarks) = try settings.values(only: only)
        warnings += remarks
        for (name, value) in taken.sorted(by: { $0.key < $1.key }) {
            let attributes = Attributes(.genericPassword, [.service: service ?? path.stem, .account: name])
            add(Item(attributes, value: Secret(value)))
        }
        guard !taken.isEmpty else { return warnings.append(Problem("nothing was taken from \(path)")) }
        let disposal: OriginalFile.Disposal =
            switch settings.remainder(without: Set(taken.keys)) {
            case .nothing: .delete
            case .contents(let remainder): .rewrite(remainder)
            case .inseparable: .keep(reason: "it holds other values too")
            }
        originals.append(OriginalFile(file: path, contents: contents, disposal: disposal))
    }

    /// Throws if something that was asked for is missing, or would overwrite another value.
    package func check(against keychain: any KeychainService, replacing: Bool) throws {
        if let missing = only.subtracting(items.compactMap { $0.attributes.fields[.account] }).min() {
            throw KeychainError(
                .itemNotFound, "no file has a value named \(missing.quoted)",
                hint: "--dry-run alone lists the names")
        }
        guard !names.isEmpty else {
            throw KeychainError(.itemNotFound, "there is nothing to migrate", hint: "check the paths")
        }
        if let twice = Dictionary(grouping: names, by: \.self).first(where: { $0.value.count > 1 })?.key {
            throw KeychainError(
                .duplicateItem, "two files would both give \(twice.quoted)",
                hint: "migrate them apart, under other names")
        }
        guard !replacing else { return }
        for item in items where try !keychain.items(matching: Query(exactly: item.attributes)).isEmpty {
            guard try holds(item, keychain) else { throw Self.conflict(item.attributes.name) }
        }
        for key in keys
        where try !keychain.items(matching: SignerName.identity(key.name).query(key.stage)).isEmpty {
            guard try holds(key, keychain) else { throw Self.conflict(key.name) }
        }
    }

    package mutating func store(in keychain: any KeychainService) throws {
        for batch in batches { try keychain.perform(.addAll(batch)) }
        guard try items.allSatisfy({ try holds($0, keychain) }),
            try keys.allSatisfy({ try holds($0, keychain) })
        else {
            throw KeychainError(
                .inputOutput, "what was stored did not read back the same",
                hint: "no file was changed; try again")
        }
        isReadBack = true
    }

    /// Takes the secrets out of their files. It touches no file unless `store` has read everything back.
    package func removeOriginals() -> (cleared: [FilePath], warnings: [Problem]) {
        guard isReadBack else { return ([], []) }
        var cleared: [FilePath] = []
        var warnings: [Problem] = []
        for original in originals {
            do {
                try original.removeSecrets()
                cleared.append(original.file)
            } catch {
                warnings.append(
                    Problem("kept \(original.file): \(error)", hint: "take the secrets out of it yourself"))
            }
        }
        return (cleared, warnings)
    }

    /// Everything to be stored, in batches that stay well within the size of a request from any user.
    private var batches: [[Addition]] {
        let additions =
            items.map(Addition.item) + keys.map { .identity($0.name, $0.material, chain: $0.chain, $0.stage) }
        var batches: [[Addition]] = []
        var room = 0
        for addition in additions {
            let size = addition.packed.count
            if size > room {
                batches.append([])
                room = FrameHeader.userLimit / 2
            }
            batches[batches.count - 1].append(addition)
            room -= size
        }
        return batches
    }

    private mutating func add(_ item: Item) {
        var item = item
        item.attributes.group = group
        item.attributes.protection = protection
        items.append(item)
    }

    /// A key becomes an identity, named after its file. Certificates in no identity's chain become items.
    private mutating func addKeyFiles(_ files: [FilePath], passwords: @escaping FilePassword.Source) throws {
        var found: [(file: FilePath, parts: IdentityParts)] = []
        for file in files {
            let contents = try file.read(limit: OriginalFile.sizeLimit)
            if let problem = JavaKeyStore.problem(ifIn: contents) {
                warnings.append(Problem("passed over \(file): \(problem.message)", hint: problem.hint))
                continue
            }
            guard Self.isKeyFile(file, contents),
                let parts = try IdentityParts(ifAnyIn: KeyFile(contents, from: file, passwords: passwords))
            else {
                warnings.append(Problem("passed over \(file), which holds no key or certificate"))
                continue
            }
            found.append((file, parts))
            warnings += parts.passedOver
            let disposal = Self.disposal(ofKeyFile: contents, holding: parts)
            originals.append(OriginalFile(file: file, contents: contents, disposal: disposal))
        }
        let certificates = found.flatMap(\.parts.certificates).distinct
        let chains = ChainFinder(among: certificates)
        var knownKeys = Set(keys.map(\.publicKey))
        var inChains: Set<Certificate> = []
        for (file, parts) in found {
            for (index, key) in parts.keys.enumerated() where knownKeys.insert(key.publicKey.der).inserted {
                let suffix = parts.alias(of: key)?.printable.trimmed ?? String(index + 1)
                let name = parts.keys.count == 1 ? file.stem : "\(file.stem)-\(suffix)"
                let chain = chains.chain(for: key.publicKey)
                var material = try KeyMaterial(key)
                material.group = group
                material.protection = protection
                material.isExportable = keysAreExportable
                keys.append(
                    FoundKey(
                        name: name, material: material, publicKey: key.publicKey.der,
                        chain: chain.map(\.der)))
                inChains.formUnion(chain)
            }
        }
        for certificate in certificates where !inChains.contains(certificate) {
            let label = "\(certificate.subject.prefix(200)) \(certificate.der.sha256.prefix(4).hex)"
            add(Item(certificate: certificate, label: label))
        }
    }

    private func holds(_ item: Item, _ keychain: any KeychainService) throws(KeychainError) -> Bool {
        try keychain.ask(.read(Query(exactly: item.attributes), proof: nil)).value
            == item.value
    }

    /// A private key may not be read back. So this makes a request for which the keychain must open the key,
    /// and opening compares it with its public half.
    private func holds(_ key: FoundKey, _ keychain: any KeychainService) throws(KeychainError) -> Bool {
        let name = SignerName.identity(key.name)
        let request = CertificateRequest(subject: "CN=read-back", alternativeNames: [])
        try keychain.perform(
            key.stage == .current ? .certificates(name) : .requestCertificate(identity: key.name, request))
        let stored = try keychain.items(matching: name.query(key.stage)).first
        return stored?.publicKey == key.publicKey && stored?.chain == key.chain
    }

    private static func conflict(_ name: String) -> KeychainError {
        KeychainError(
            .duplicateItem, "the keychain has another \(name.quoted) already",
            hint: "nothing was stored; add --replace to overwrite it")
    }

    /// A file with anything that was not stored is kept, since that may be a secret too.
    private static func disposal(ofKeyFile contents: [UInt8], holding parts: IdentityParts)
        -> OriginalFile.Disposal
    {
        if !parts.passedOver.isEmpty { return .keep(reason: "it holds more than keys and certificates") }
        if hasTextOutsideBlocks(contents) { return .keep(reason: "it holds text outside its PEM blocks") }
        return .delete
    }

    private static func hasTextOutsideBlocks(_ contents: [UInt8]) -> Bool {
        let text = String(savedText: KeyFile.withoutBase64(contents))
        let pieces = text.split(separator: "-----", omittingEmptySubsequences: false)
        // Each block makes four pieces: what precedes it, its first label, its data and its last label.
        return pieces.count > 1
            && stride(from: 0, to: pieces.count, by: 4).contains { !pieces[$0].allSatisfy(\.isWhitespace) }
    }

    private static func isKeyFile(_ file: FilePath, _ contents: [UInt8]) -> Bool {
        let endings = [".pem", ".key", ".crt", ".cer", ".der", ".p7b", ".p7c", ".p12", ".pfx"]
        if endings.contains(where: file.name.lowercased().hasSuffix) { return true }
        let start = KeyFile.withoutBase64(contents).prefix(256)
        return String(savedText: Array(start)).trimmed.hasPrefix("-----BEGIN ")
    }
}

extension FilePath {
    /// The name without its extension or a leading dot: `billing.env` gives `billing`, and `.env` gives `env`.
    fileprivate var stem: String {
        let parts = name.split(separator: ".")
        return (name.hasPrefix(".") || parts.count == 1 ? parts : parts.dropLast()).joined(separator: ".")
    }

    fileprivate var isRegularFile: Bool {
        var status = stat()
        return stat(text, &status) == 0 && status.st_mode & S_IFMT == S_IFREG
    }
}
