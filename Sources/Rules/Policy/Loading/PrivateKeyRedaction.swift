import Glibc
import PKI
import Support

/// Takes private keys out of a file that the configuration names, so that none reaches the proxy's process.
/// A PKCS#12 file always becomes PEM, since the proxy cannot load the ciphers that it may need.
enum PrivateKeyRedaction {
    struct Outcome {
        var bytes: [UInt8]
        var heldPrivateKey: Bool
    }

    private static let derSequenceTag: UInt8 = 0x30
    private static let blockStart = "-----BEGIN "
    /// How both the first and the last line of a block end, if it may hold a private key.
    private static let labelEnds = ["PRIVATE KEY-----", "PKCS12-----"]
    /// An encrypted or damaged key has no readable public half, so an empty key marks where it was.
    private static let unopenedKey = PEMBlock(label: "ENCRYPTED PRIVATE KEY", der: [0])

    /// The file with each private key replaced by its public half. Throws for a store that cannot be opened.
    static func apply(to original: [UInt8], from file: FilePath) throws(Problem) -> Outcome {
        let unchanged = Outcome(bytes: original, heldPrivateKey: false)
        // Only a CRL or a generated pin file is this large.
        guard original.count <= Certificate.fileSizeLimit else { return unchanged }
        let bytes = KeyFile.withoutBase64(original)
        if let problem = JavaKeyStore.problem(ifIn: bytes) {
            throw problem.located(at: SourceLine(file: file))
        }
        let text = String(savedText: bytes)
        if labelEnds.contains(where: { strstr(text, $0) != nil }) {
            return try redacted(pem: text, from: file)
        }
        if bytes.first == derSequenceTag {
            let contents = try KeyFile(bytes, from: file)
            if contents.mayHoldSecrets { return publicPart(of: contents) }
        }
        return unchanged
    }

    /// Text around the keys is kept, so that a file of another kind still fails with the errors of that kind.
    private static func redacted(pem text: String, from file: FilePath) throws(Problem) -> Outcome {
        let pieces = text.split(separator: blockStart, omittingEmptySubsequences: false).map(String.init)
        var outcome = Outcome(bytes: Array(pieces.prefix(1).joined().utf8), heldPrivateKey: false)
        // Each piece runs from a block's label to the start of the next block.
        for piece in pieces.dropFirst() {
            let block = Array((blockStart + piece).utf8)
            guard let labelEnd = labelEnds.first(where: { piece.prefix(64).contains($0) }) else {
                outcome.bytes += block
                continue
            }
            let replacement =
                piece.hasPrefix("PKCS12-")
                ? publicPart(of: try KeyFile(block, from: file)) : publicHalf(ofKey: block, from: file)
            let lastLabel = piece.ranges(of: labelEnd).dropFirst().first
            let following = lastLabel.map { String(piece[$0.upperBound...]) } ?? ""
            outcome.bytes += replacement.bytes + following.utf8
            outcome.heldPrivateKey = outcome.heldPrivateKey || replacement.heldPrivateKey
        }
        return outcome
    }

    private static func publicHalf(ofKey block: [UInt8], from file: FilePath) -> Outcome {
        let content = (try? KeyFile(block, from: file))?.entries.first?.content ?? .unopenedKey
        return Outcome(bytes: Array(publicBlock(for: content).text.utf8), heldPrivateKey: true)
    }

    private static func publicPart(of file: KeyFile) -> Outcome {
        let text = file.entries.map { publicBlock(for: $0.content).text }.joined()
        return Outcome(
            bytes: Array(text.utf8), heldPrivateKey: file.entries.contains(where: \.content.isPrivateKey))
    }

    private static func publicBlock(for content: KeyFile.Content) -> PEMBlock {
        switch content {
        case .certificate(let certificate, _): PEMBlock(label: "CERTIFICATE", der: certificate.der)
        case .privateKey(let key): PEMBlock(label: "PUBLIC KEY", der: key.publicKey.der)
        case .publicKey(let key), .request(let key): PEMBlock(label: "PUBLIC KEY", der: key.der)
        case .unopenedKey: unopenedKey
        // An empty block keeps the warning that something was passed over.
        case .otherBlock(let what), .other(let what): PEMBlock(label: what, der: [0])
        }
    }
}

extension KeyFile {
    /// Whether there is anything that the proxy must not be given.
    var mayHoldSecrets: Bool { hasPKCS12 || entries.contains(where: \.content.isPrivateKey) }

    /// Whether redaction has missed something, as it does when a key's block has a certificate's label.
    var isUnredacted: Bool {
        hasPKCS12 || entries.contains { if case .privateKey = $0.content { true } else { false } }
    }
}
