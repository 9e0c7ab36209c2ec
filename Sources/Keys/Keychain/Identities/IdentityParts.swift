import COpenSSL
import PKI
import Support

/// The keys and certificates found in whatever files a partner sent, in any order and format.
package struct IdentityParts {
    /// Asked only if a file turns out to be encrypted.
    package typealias PasswordSource = (FilePath) throws(Problem) -> Secret

    package internal(set) var keys: [PrivateKey] = []
    package internal(set) var certificates: [Certificate] = []
    /// Whether there were PEM blocks of other kinds, which were passed over.
    package private(set) var hasOtherBlocks = false

    package init(reading files: [FilePath], password: PasswordSource) throws(Problem) {
        for file in files { try add(try file.read(limit: 1 << 20), from: file, password: password) }
    }

    package init(_ bytes: [UInt8], from file: FilePath, password: PasswordSource) throws(Problem) {
        try add(bytes, from: file, password: password)
    }

    /// Nil for a PEM file that holds only other things, such as a request or a public key.
    package init?(ifAnyIn bytes: [UInt8], from file: FilePath, password: PasswordSource) throws(Problem) {
        let blocks = try PEMBlock.all(in: bytes, from: file)
        guard blocks.isEmpty || blocks.contains(where: Self.isWanted) else { return nil }
        try add(bytes, from: file, password: password)
    }

    private static func isWanted(_ block: PEMBlock) -> Bool {
        ["PRIVATE KEY", "CERTIFICATE", "PKCS7", "PKCS12"].contains(where: block.label.hasSuffix)
    }

    /// The one key that has a certificate, with its chain.
    package func assembled() throws(Problem) -> (key: PrivateKey, chain: [Certificate]) {
        guard !keys.isEmpty else { throw Problem("there is no private key", hint: "name the key's file too") }
        guard !certificates.isEmpty else {
            throw Problem(
                "there is a private key but no certificate", hint: "name the certificate's file too")
        }
        let complete = keys.compactMap { key in
            Certificate.chain(for: key.publicKey, among: certificates).map { (key: key, chain: $0) }
        }
        guard let identity = complete.first else {
            throw Problem(
                "the private key belongs to none of the certificates",
                hint: "check that the files go together")
        }
        guard complete.count == 1 else {
            throw Problem("there are \(complete.count) keys with certificates", hint: "import one at a time")
        }
        if case .other = identity.key.publicKey.algorithm {
            throw Problem(
                "a \(identity.key.publicKey.algorithm) key is not supported",
                hint: "use RSA, ECDSA or Ed25519")
        }
        return identity
    }

    mutating func add(_ key: PrivateKey) {
        if !keys.contains(where: { $0.publicKey == key.publicKey }) { keys.append(key) }
    }

    private mutating func add(_ bytes: [UInt8], from file: FilePath, password: PasswordSource) throws(Problem)
    {
        defer { ERR_clear_error() }
        do throws(Problem) {
            if try addDER(bytes, from: file, password: password) { return }
            let blocks = try PEMBlock.all(in: bytes, from: file)
            var found = false
            for block in blocks {
                do { found = try add(block, from: file, password: password) || found } catch {
                    throw error.located(at: SourceLine(file: file, line: block.line))
                }
            }
            // Portals and secret stores often hand out a PKCS#12 file as bare base64.
            if blocks.isEmpty, let der = [UInt8](base64: String(savedText: bytes).filter { !$0.isWhitespace })
            {
                found = try addDER(der, from: file, password: password)
            }
            guard found else {
                throw Problem(
                    "the file holds no key or certificate, or is cut short",
                    hint: "give PEM, DER, PKCS#7 or PKCS#12; if it is one of those, get it again")
            }
        } catch {
            throw error.located(at: SourceLine(file: file))
        }
        guard keys.count + certificates.count <= 500 else {
            throw Problem(
                "there are over 500 keys and certificates", hint: "give only the identity and its issuers")
        }
    }

    /// False if the block is of a kind that holds no key or certificate.
    private mutating func add(_ block: PEMBlock, from file: FilePath, password: PasswordSource)
        throws(Problem) -> Bool
    {
        guard Self.isWanted(block) else {
            hasOtherBlocks = hasOtherBlocks || block.label != "EC PARAMETERS"
            return false
        }
        if block.headers.contains(where: { $0.hasPrefix("DEK-Info:") }) {
            add(try EncryptedKey.open(block, password: { () throws(Problem) in try password(file) }))
        } else if try !addDER(block.der, from: file, password: password) {
            throw Problem(
                "this \(block.label.quoted) block cannot be read",
                hint: "get the file again, in a standard PEM form")
        }
        return true
    }

    /// False if the bytes are not DER of any kind that is known here.
    private mutating func addDER(_ der: [UInt8], from file: FilePath, password: PasswordSource)
        throws(Problem) -> Bool
    {
        let sequenceTag: UInt8 = 0x30
        guard der.first == sequenceTag else { return false }
        if try addPKCS12(der, password: { () throws(Problem) in try password(file) }) { return true }
        if let encrypted = decodeDER(der, freeing: X509_SIG_free, with: { d2i_X509_SIG(nil, $0, $1) }) {
            defer { X509_SIG_free(encrypted) }
            add(try EncryptedKey.open(encrypted, password: try password(file)))
        } else if let key = PrivateKey.decoding(Secret(der)) {
            add(key)
        } else if let found = try? Certificate.all(in: der, from: file) {
            certificates += found
        } else {
            return false
        }
        return true
    }
}
