import Support

extension KeyFile {
    /// The certificates in the file's order: at least one.
    package func certificates() throws(Problem) -> [Certificate] {
        let certificates = entries.compactMap(\.content.certificate)
        guard !certificates.isEmpty else {
            throw Problem(
                "the file holds no certificate", at: SourceLine(file: file),
                hint: "give a PEM file with a BEGIN CERTIFICATE line, or a DER, PKCS#7 or PKCS#12 file")
        }
        return certificates
    }

    /// The certificates whose trust settings rule them out for `role`.
    package func distrusted(for role: PeerRole) -> [Certificate] {
        entries.compactMap { entry in
            guard case .certificate(let certificate, let roles) = entry.content else { return nil }
            return roles.contains(role) ? certificate : nil
        }
    }

    package var entriesBesidesCertificates: [Entry] { entries.filter { $0.content.certificate == nil } }
}

extension Certificate {
    /// Room for any system's bundle of roots many times over.
    package static let fileSizeLimit = 16 << 20

    /// The certificates in a file, in its order: at least one.
    package static func all(in bytes: [UInt8], from file: FilePath) throws(Problem) -> [Certificate] {
        try KeyFile(bytes, from: file).certificates()
    }

    package static func all(inFile file: FilePath) throws(Problem) -> [Certificate] {
        try KeyFile(reading: file).certificates()
    }

    /// The certificates in what a CA publishes: DER or PKCS#7, perhaps as PEM. It comes from the network, so no
    /// key is decoded and no password is hashed.
    package static func all(published bytes: [UInt8]) -> [Certificate] {
        let values = (try? PEMBlock.all(in: bytes, from: "").map(\.der)) ?? []
        let contents = ([bytes] + values).compactMap(KeyFile.Content.publicContents)
        return contents.joined().compactMap(\.certificate)
    }
}
