import Console
import Glibc
import KeyAgent
import KeySource
import Keychain
import PKI
import Policy
import Support
import Telemetry

/// The files of one identity, one secret or the CA, and how they are read into the keychain.
struct DeclaredFiles: Hashable {
    let kind: UpkeepReport.Kind
    let name: String
    let paths: [FilePath]

    static func all(in configuration: Configuration) -> [DeclaredFiles] {
        let secrets = configuration.secrets.map {
            DeclaredFiles(kind: .secret, name: $0.name, paths: [$0.file])
        }
        let identities = configuration.identities.map {
            DeclaredFiles(kind: .identity, name: $0.name, paths: $0.files)
        }
        let authority = DeclaredFiles(
            kind: .authority, name: "ca", paths: configuration.authority?.files ?? [])
        return ([authority] + secrets + identities).filter { !$0.paths.isEmpty }
    }

    var logFields: JSON { [kind.rawValue: name, "files": paths] }

    /// Whether the keychain has no such item. False if it cannot be asked.
    func isMissing(from keychain: any KeychainService) -> Bool {
        switch kind {
        case .authority: (try? keychain.items(matching: SignerName.authority.query()).isEmpty) ?? false
        case .identity: (try? keychain.renewalStanding(of: name).life == nil) ?? false
        case .secret: (try? !keychain.hasSecret(named: name)) ?? false
        }
    }

    func offer(to keychain: any KeychainService) throws(KeychainError) {
        try failing(as: .parameter) {
            for path in paths { try Self.requireNoPipe(at: path) }
            switch kind {
            case .authority: try offerAuthority(to: keychain)
            case .identity: try offerIdentity(to: keychain)
            case .secret: for path in paths { try offerSecret(in: path, to: keychain) }
            }
        }
    }

    private func offerAuthority(to keychain: any KeychainService) throws {
        let authority = try NewAuthority(IdentityParts(readingUnencrypted: paths), at: .now)
        let chain = authority.chain.map(\.der)
        guard try keychain.items(matching: SignerName.authority.query()).first?.chain != chain else { return }
        // Callers would refuse everything that it signed.
        if let early = authority.chain.first(where: { $0.notBefore > .now }) {
            throw Problem(
                "the certificate is not valid until \(early.notBefore)", at: SourceLine(file: paths[0]),
                hint: "the CA in use goes on signing until then")
        }
        try keychain.perform(.store(authority.key, chain: chain, .authority, .current))
        ServerLog.write(.fileTaken, logFields)
    }

    private func offerIdentity(to keychain: any KeychainService) throws {
        let parts = try IdentityParts(readingUnencrypted: paths)
        let place = SourceLine(file: paths[0])
        let (key, chain): (PrivateKey, [Certificate])
        do { (key, chain) = try parts.assembled() } catch { throw error.located(at: place) }
        let event = try keychain.takeIdentity(
            try KeyMaterial(key), chain: chain, named: name, from: "file \(paths[0])")
        if let event {
            ServerLog.write(
                .fileTaken, logFields.adding(["serial": event.serialNumber, "stage": event.stage]))
        }
        if let expired = chain.prefix(2).first(where: { $0.validity(at: .now) == .expired }) {
            let which = expired == chain.first ? "the certificate" : "its CA \(expired.subject.quoted)"
            throw Problem(
                "\(which) expired at \(expired.notAfter)", at: place,
                hint: "see why whatever writes the file has not renewed it")
        }
    }

    private func offerSecret(in file: FilePath, to keychain: any KeychainService) throws {
        let value = try Secret.contents(of: file, limit: Item.valueLimit)
        guard !value.asSavedLine.withBytes({ $0.allSatisfy(" \t\r\n".utf8.contains) }) else {
            throw Problem("the file is empty", at: SourceLine(file: file), hint: "write the secret to it")
        }
        if try keychain.takeSecret(value, named: name) { ServerLog.write(.fileTaken, logFields) }
    }

    /// Reading a pipe or a device could block for ever, and hold up every other file.
    private static func requireNoPipe(at path: FilePath) throws(Problem) {
        var status = stat()
        guard stat(path.text, &status) == 0, status.st_mode & S_IFMT != S_IFREG else { return }
        throw Problem(
            "this is not an ordinary file", at: SourceLine(file: path), hint: "name a file, or a link to one")
    }
}
