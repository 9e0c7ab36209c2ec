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
