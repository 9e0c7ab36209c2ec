import PKI
import Support

/// The keys and certificates found in whatever files a partner sent, in any order and format.
package struct IdentityParts {
    private typealias Complete = (key: PrivateKey, chain: [Certificate])

    package private(set) var keys: [PrivateKey] = []
    package private(set) var certificates: [Certificate] = []
    /// A warning for each thing in the files that is neither a private key nor a certificate.
    package private(set) var passedOver: [Problem] = []
    private var aliases: [PublicKey: String] = [:]

    package init(reading files: [FilePath], passwords: @escaping FilePassword.Source) throws(Problem) {
        for file in files {
            try addRequired(KeyFile(file.read(limit: 1 << 20), from: file, passwords: passwords))
        }
    }

    /// For files that are read again whenever they change, when nobody is there to give a password.
    package init(readingUnencrypted files: [FilePath]) throws(Problem) {
        try self.init(reading: files) { file, _ throws(Problem) in
            throw Problem(
                "the file is encrypted", at: SourceLine(file: file),
                hint: "deliver it without a password, or import it by hand with `pingate identity import`")
        }
    }

    package init(_ bytes: [UInt8], from file: FilePath, passwords: @escaping FilePassword.Source)
        throws(Problem)
    {
        try addRequired(KeyFile(bytes, from: file, passwords: passwords))
    }

    /// Nil for a file that holds only other things, such as a request or a public key.
    package init?(ifAnyIn file: KeyFile) throws(Problem) {
        guard file.entries.isEmpty || file.hasIdentityParts else { return nil }
        try addRequired(file)
    }

    /// The name that a PKCS#12 file gives the key.
    package func alias(of key: PrivateKey) -> String? { aliases[key.publicKey] }

    /// Drops all keys but the one with this alias, subject or number in the list of keys.
    package mutating func keepKey(_ choice: String) throws(Problem) {
        let candidates = complete
        let named = candidates.filter { identity in
            let subject = identity.chain[0].subject
            let names = [alias(of: identity.key), subject].compactMap(\.self)
            return names.contains { $0.lowercased() == choice.lowercased() }
        }
        let numbered = candidates.indices.filter { String($0 + 1) == choice }.map { candidates[$0] }
        let matching = named.isEmpty ? numbered : named
        guard matching.count == 1 else {
            let listed = candidates.isEmpty ? "no key has a certificate" : list(candidates)
            throw Problem(
                "\(choice.quoted) does not name exactly one of the keys: \(listed)", hint: Self.choiceHint)
        }
        keys = matching.map(\.key)
    }

    /// The one key that has a certificate, with its chain.
    package func assembled() throws(Problem) -> (key: PrivateKey, chain: [Certificate]) {
        guard !keys.isEmpty else { throw Problem("there is no private key", hint: "name the key's file too") }
        guard !certificates.isEmpty else {
            throw Problem(
                "there is a private key but no certificate", hint: "name the certificate's file too")
        }
        let candidates = complete
        guard let identity = candidates.first else {
            throw Problem(
                "the private key belongs to none of the certificates",
                hint: "check that the files go together")
        }
        guard candidates.count == 1 else {
            throw Problem(
                "there are \(candidates.count) keys with certificates: \(list(candidates))",
                hint: Self.choiceHint)
        }
        if case .other = identity.key.publicKey.algorithm {
            throw Problem(
                "the key's type, \(identity.key.publicKey.algorithm), is not supported",
                hint: "use RSA, ECDSA, Ed25519 or ML-DSA")
        }
        return identity
    }

    /// A warning for each key and certificate that has no part in `chain`.
    package func warnings(leavingOutAllBut chain: [Certificate]) -> [Problem] {
        let otherKeys = keys.map(\.publicKey).filter { $0 != chain.first?.publicKey }
        let otherCertificates = certificates.distinct.filter { !chain.contains($0) }
        return otherKeys.map {
            Problem("left out the \($0.algorithm) key \($0.pin), which is not the certificate's")
        }
            + otherCertificates.map {
                Problem("left out \($0.subject), which is not in this identity's chain")
            }
    }

    private static let choiceHint = "choose one with --key, by its number, alias or subject"

    private var complete: [Complete] {
        keys.compactMap { key in
            Certificate.chain(for: key.publicKey, among: certificates).map { (key: key, chain: $0) }
        }
    }

    private func list(_ identities: [Complete]) -> String {
        identities.enumerated().map { index, identity in
            let name = alias(of: identity.key).map { " \($0.quoted)," } ?? ""
            // An old and a new certificate usually have one subject.
            let leaf = identity.chain[0]
            let algorithm = identity.key.publicKey.algorithm
            return "(\(index + 1))\(name) \(leaf.subject), \(algorithm), until \(leaf.notAfter.day)"
        }.joined(separator: "; ")
    }

    private mutating func addRequired(_ file: KeyFile) throws(Problem) {
        guard file.hasIdentityParts else {
            if let first = file.entries.first {
                throw Problem(
                    "the file holds \(first.content.summary), and no private key or certificate",
                    at: SourceLine(file: file.file),
                    hint: "name only the files of the key and its certificates")
            }
            throw Problem(
                "the file holds no key or certificate, or is cut short", at: SourceLine(file: file.file),
                hint: "give PEM, DER, PKCS#7 or PKCS#12; if it is one of those, get it again")
        }
        guard keys.count + certificates.count + file.entries.count <= 500 else {
            throw Problem(
                "there are over 500 keys and certificates", hint: "give only the identity and its issuers")
        }
        for entry in file.entries {
            switch entry.content {
            case .certificate(let certificate, _): certificates.append(certificate)
            case .privateKey(let key):
                if !keys.contains(where: { $0.publicKey == key.publicKey }) { keys.append(key) }
                if let alias = entry.alias { aliases[key.publicKey] = alias }
            case .unopenedKey, .publicKey, .request, .otherBlock, .other: passedOver.append(entry.passedOver)
            }
        }
    }
}

extension KeyFile {
    fileprivate var hasIdentityParts: Bool {
        entries.contains { $0.content.isPrivateKey || $0.content.certificate != nil }
    }
}

extension FilePassword {
    package convenience init(secret: Secret) {
        defer { withExtendedLifetime(secret) {} }
        self.init(UnsafeBufferPointer(start: secret.start, count: secret.count))
    }
}
