import Glibc
import PKI
import Support

/// Takes private keys out of a file that the configuration names, so that none reaches the proxy's process.
enum PrivateKeyRedaction {
    private static let derSequenceTag: UInt8 = 0x30
    private static let blockStart = "-----BEGIN "
    /// How both the first and the last line of a private key's PEM block end.
    private static let labelEnd = "PRIVATE KEY-----"

    /// The file with each private key replaced by its public half. Nil if it holds no private key.
    static func apply(to bytes: [UInt8], from file: FilePath) -> [UInt8]? {
        if bytes.first == derSequenceTag, let key = PublicKey.ofPrivateKey(bytes) { return key.der }
        guard bytes.count <= Certificate.fileSizeLimit else { return nil }
        let text = String(savedText: bytes)
        guard strstr(text, labelEnd) != nil else { return nil }
        let pieces = text.split(separator: blockStart, omittingEmptySubsequences: false).map(String.init)
        let blocks = pieces.dropFirst().map { redactedBlock(afterStart: $0, from: file) }
        return Array((pieces.prefix(1) + blocks).joined().utf8)
    }

    /// `piece` runs from a block's label to the start of the next block. Text that follows a key is kept, so
    /// that a file of another kind still fails with the errors of that kind.
    private static func redactedBlock(afterStart piece: String, from file: FilePath) -> String {
        let block = blockStart + piece
        guard piece.prefix(64).contains(labelEnd) else { return block }
        let lastLabel = piece.ranges(of: labelEnd).dropFirst().first
        let following = lastLabel.map { String(piece[$0.upperBound...]) } ?? ""
        return replacement(forKey: block, from: file).text + following
    }

    /// An encrypted or damaged key has no readable public half, so an empty key marks where it was.
    private static func replacement(forKey text: String, from file: FilePath) -> PEMBlock {
        guard let block = try? PEMBlock.all(in: Array(text.utf8), from: file).first,
            let publicKey = PublicKey.ofPrivateKey(block.der)
        else { return PEMBlock(label: "ENCRYPTED PRIVATE KEY", der: [0]) }
        return PEMBlock(label: "PUBLIC KEY", der: publicKey.der)
    }
}
