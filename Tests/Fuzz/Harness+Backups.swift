import Support

@testable import Installation
@testable import Keychain

extension Harness {
    /// What a restore reads: a manifest, the paths in one, and the history of an identity.
    static let backups = Harness(
        name: "backups", seeds: [fixture(manifest), history, Array("a/../é/./..b/..\u{301}".utf8)]
    ) { input in
        let bytes = Secret(input)
        var paths = [String(validating: input, as: UTF8.self).flatMap { InnerPath(rawValue: $0) }]
            .compactMap(\.self)
        if let manifest = try? BackupManifest(unpacking: bytes) {
            paths += Array(manifest.files.keys) + manifest.folders
        }
        paths.forEach(checkStaysInside)
        return [repacks(BackupManifest.self, bytes), repacks(IdentityHistory.self, bytes), !paths.isEmpty]
            .contains(true)
    }

    /// A backup's framing. The input is tried as a whole file, and also sealed, so that it gets past the cipher.
    static let sealedBackups = Harness(name: "sealed-backups", seeds: [fixture(framedManifest)]) { input in
        var key = Secret(randomCount: SealingKey.size)
        var file: [UInt8] = []
        func wrap(_ made: Secret) throws -> WrappedFileKey {
            key = made
            return try WrappedFileKey(unpacking: Packer(WrappedFileKey.Holder.keychain, [UInt8]()).joined)
        }
        func opens(_ bytes: [UInt8]) -> Bool {
            var journal: [UInt8] = []
            let manifest = try? BackupFile.open(unwrapping: { _ in key }, from: reader(of: bytes)) {
                journal += $0
            }
            precondition(manifest == nil || input.suffix(journal.count).elementsEqual(journal))
            return manifest != nil
        }
        try? SealedFile.seal(.backup, wrapping: wrap, from: reader(of: Array(input))) { file += $0 }
        precondition(!opens(Array(input)))
        precondition(!opens(file.dropLast(1 + input.count % 64)))
        return opens(file)
    }

    private static func framedManifest() throws -> [UInt8]? {
        try manifest().map { Packer(1, $0.count).joined.exposed + $0 + "journal".utf8 }
    }

    private static func manifest() throws -> [UInt8]? {
        let bytes: [UInt8] = [1, 2]
        let noRows: [RowID: [UInt8]] = [:]
        guard let file = InnerPath(rawValue: "teams/ca.pem"), let folder = InnerPath(rawValue: "pins") else {
            return nil
        }
        let manifest = BackupManifest(
            created: fixtureTime, machine: "m",
            keychain: try SealedCopy(unpacking: Packer(bytes, bytes, noRows, 0, ["item"]).joined),
            authorities: "PEM", configuration: bytes, files: [file: bytes], folders: [folder],
            journalKey: bytes,
            hasJournal: true, omissions: ["file"])
        return manifest.packed.exposed
    }

    private static var history: [UInt8] {
        var history = IdentityHistory()
        history.events = [
            IdentityEvent(time: fixtureTime, action: .renewed, serialNumber: "01", stage: .next, author: .age)
        ]
        history.fileDigest = [1]
        history.renewal.noteFailure(Problem("refused", hint: "retry"), certificateEnds: nil, at: fixtureTime)
        history.renewal.lease = RenewalLease(machine: "m", process: 1, until: fixtureTime)
        return history.packed.exposed
    }
}

private func reader(of bytes: [UInt8]) -> SealedFile.Reader {
    var rest = bytes[...]
    return { count in
        defer { rest = rest.dropFirst(count) }
        return Array(rest.prefix(count))
    }
}

/// Judges the path by its bytes, as the kernel does.
private func checkStaysInside(_ path: InnerPath) {
    let names = Array(path.rawValue.utf8).split(
        separator: UInt8(ascii: "/"), omittingEmptySubsequences: false)
    for name in names {
        precondition(!name.isEmpty)
        precondition(!name.elementsEqual("..".utf8))
        precondition(!name.contains(0))
    }
    precondition(InnerPath(rawValue: path.rawValue) == path)
}
