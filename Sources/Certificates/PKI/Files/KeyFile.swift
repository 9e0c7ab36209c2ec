import COpenSSL
import Support

/// Everything in a file of keys and certificates, in the file's order. It is the one reader of such files:
/// PEM, DER, PKCS#7 and PKCS#12, each also as Base64.
package struct KeyFile {
    package enum Content {
        /// `distrustedFor` comes from the trust settings of a `TRUSTED CERTIFICATE`.
        case certificate(Certificate, distrustedFor: Set<PeerRole> = [])
        case privateKey(PrivateKey)
        /// A private key that could not be opened, in a file that was read without passwords.
        case unopenedKey
        case publicKey(PublicKey)
        /// A signing request, of which only the key is kept.
        case request(PublicKey)
        /// A PEM block of another kind.
        case otherBlock(label: String)
        /// Anything else, described as a message would name it.
        case other(String)
    }

    package struct Entry {
        package let content: Content
        package let place: SourceLine
        /// The name that a PKCS#12 file gives the entry.
        package var alias: String?
    }

    package let file: FilePath
    package private(set) var entries: [Entry] = []
    /// Whether the file is PKCS#12, or has a block that is.
    package private(set) var hasPKCS12 = false

    /// Without `passwords`, an encrypted key stays unopened, and a PKCS#12 file opens only with no password or
    /// with Java's customary one.
    package init(_ bytes: [UInt8], from file: FilePath, passwords: FilePassword.Source? = nil) throws(Problem)
    {
        self.file = file
        defer { ERR_clear_error() }
        let bytes = Self.withoutBase64(bytes)
        let place = SourceLine(file: file)
        do throws(Problem) {
            if let problem = JavaKeyStore.problem(ifIn: bytes) { throw problem }
            if try addBinary(bytes, passwords: passwords) { return }
            for section in try PEMSection.all(in: bytes, from: file) {
                try add(section, passwords: passwords)
            }
        } catch {
            throw error.located(at: place)
        }
    }

    package init(reading file: FilePath) throws(Problem) {
        try self.init(file.read(limit: Certificate.fileSizeLimit), from: file)
    }

    /// Portals and secret stores often hand out a whole file as Base64, bare or in quotes. Any other file is
    /// returned as it is.
    package static func withoutBase64(_ bytes: [UInt8]) -> [UInt8] {
        // Most files are told from Base64 by their first line, which spares decoding all of their text.
        guard bytes.prefix(64).allSatisfy({ !"-<:{#".utf8.contains($0) }),
            let decoded = [UInt8](base64: String(savedText: bytes).filter { !$0.isWhitespace && $0 != "\"" })
        else { return bytes }
        return decoded.isEmpty ? bytes : decoded
    }

    /// False if the bytes are not DER of a kind that is known here. Several values may follow one another.
    private mutating func addBinary(_ bytes: [UInt8], passwords: FilePassword.Source?) throws(Problem) -> Bool
    {
        let place = SourceLine(file: file)
        // Trust settings are a second value, which belongs to the certificate before it.
        if let certificate = Content(certificate: bytes) {
            entries.append(Entry(content: certificate, place: place))
            return true
        }
        var rest = bytes[...]
        while let size = DER.sizeOfSequence(startingAt: rest),
            try add(der: Array(rest.prefix(size)), at: place, passwords: passwords)
        {
            rest = rest.dropFirst(size)
        }
        guard rest.count < bytes.count else { return false }
        if !rest.allSatisfy({ "\0\t\n\r ".utf8.contains($0) }) {
            entries.append(Entry(content: .other("\(rest.count) unreadable bytes at the end"), place: place))
        }
        return true
    }

    private mutating func add(_ section: PEMSection, passwords: FilePassword.Source?) throws(Problem) {
        guard case .block(let block) = section else {
            entries.append(section.unreadEntry(in: file))
            return
        }
        let place = SourceLine(file: file, line: block.line)
        do { try add(block, at: place, passwords: passwords) } catch { throw error.located(at: place) }
    }

    private mutating func add(_ block: PEMBlock, at place: SourceLine, passwords: FilePassword.Source?)
        throws(Problem)
    {
        let kind = BlockKind(label: block.label)
        if kind == .curve { return }
        if block.headers.contains(where: { $0.hasPrefix("DEK-Info:") }) {
            let content = try encryptedKey(passwords: passwords) { password throws(Problem) in
                try EncryptedKey.open(block, password: password)
            }
            entries.append(Entry(content: content, place: place))
            return
        }
        if kind != .other, try add(der: block.der, at: place, passwords: passwords) { return }
        switch kind {
        case .privateKey where passwords == nil:
            entries.append(Entry(content: .unopenedKey, place: place))
        case .privateKey where block.label == "OPENSSH PRIVATE KEY":
            throw Problem(
                "this key is in OpenSSH's own format",
                hint: "convert a copy of an RSA or ECDSA key: ssh-keygen -p -m PKCS8 -f COPY")
        case .privateKey, .certificates:
            throw Problem(
                "this \(block.label.quoted) block cannot be read",
                hint: "get the file again, in a standard PEM form")
        case .publicKey, .curve, .other:
            entries.append(Entry(content: .otherBlock(label: block.label), place: place))
        }
    }

    /// False if the bytes are not DER of any kind that is known here.
    private mutating func add(der: [UInt8], at place: SourceLine, passwords: FilePassword.Source?)
        throws(Problem) -> Bool
    {
        if let contents = Content.publicContents(of: der) {
            entries += contents.map { Entry(content: $0, place: place) }
        } else if let stored = try PKCS12Reader.entries(in: der, at: place, passwords: passwords) {
            hasPKCS12 = true
            entries += stored
        } else if let encrypted = decodeDER(der, freeing: X509_SIG_free, with: { d2i_X509_SIG(nil, $0, $1) })
        {
            defer { X509_SIG_free(encrypted) }
            let content = try encryptedKey(passwords: passwords) { password throws(Problem) in
                try EncryptedKey.open(encrypted, password: password)
            }
            entries.append(Entry(content: content, place: place))
        } else if let key = Content(key: der) {
            entries.append(Entry(content: key, place: place))
        } else if let obstacle = MLDSA(ofKeyIn: der)?.obstacle {
            throw obstacle
        } else {
            return false
        }
        return true
    }

    /// `open` returns nil for a wrong password.
    private func encryptedKey(
        passwords: FilePassword.Source?, open: (FilePassword) throws(Problem) -> PrivateKey?
    ) throws(Problem) -> Content {
        guard let passwords else { return .unopenedKey }
        // Some tools encrypt under an empty password, for which nobody should be asked.
        if let key = try open(FilePassword([])) { return .privateKey(key) }
        for password in try passwords(file, .key).spellings {
            if let key = try open(password) { return .privateKey(key) }
        }
        throw FilePassword.Use.key.wrongPassword
    }
}

/// What a PEM block's label promises. Its content decides what it is taken for, since labels are often wrong.
private enum BlockKind {
    case certificates
    case privateKey
    /// Or a signing request.
    case publicKey
    /// What `openssl ecparam -genkey` writes before a key, which repeats it.
    case curve
    case other

    init(label: String) {
        switch label {
        case "EC PARAMETERS": self = .curve
        case "ATTRIBUTE CERTIFICATE": self = .other
        case "PKCS7", "PKCS #7 SIGNED DATA", "CMS", "PKCS12": self = .certificates
        case _ where label.hasSuffix("CERTIFICATE"): self = .certificates
        case _ where label.hasSuffix("PRIVATE KEY"): self = .privateKey
        case _ where label.hasSuffix("PUBLIC KEY") || label.hasSuffix("REQUEST"): self = .publicKey
        default: self = .other
        }
    }
}
