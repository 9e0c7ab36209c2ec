import COpenSSL
import PKI
import Support

/// A parsed CRL. Holding one says nothing about who signed it.
package final class RevocationList: Hashable, Sendable {
    package static let fileSizeLimit = 32 << 20

    /// An `X509_CRL`, valid while this object lives.
    nonisolated(unsafe) let pointer: OpaquePointer
    private let digest: [UInt8]

    private init?(der: [UInt8]) {
        guard let list = decodeDER(der, freeing: X509_CRL_free, with: { d2i_X509_CRL(nil, $0, $1) }) else {
            return nil
        }
        pointer = list
        digest = der.sha256
    }

    deinit { X509_CRL_free(pointer) }

    /// The lists in a PEM or DER file: at least one.
    package static func all(in bytes: [UInt8], from file: FilePath) throws(Problem) -> [RevocationList] {
        if let list = RevocationList(der: bytes) { return [list] }
        var lists: [RevocationList] = []
        for block in try PEMBlock.all(in: bytes, from: file) where block.label == "X509 CRL" {
            guard let list = RevocationList(der: block.der) else {
                throw Problem(
                    "this is not a valid CRL", at: SourceLine(file: file, line: block.line),
                    hint: "get the file again from the CA")
            }
            lists.append(list)
        }
        guard !lists.isEmpty else {
            throw Problem(
                "the file holds no CRL", at: SourceLine(file: file),
                hint: "give a PEM file with a BEGIN X509 CRL line, or a DER file")
        }
        return lists
    }

    package var issuer: String { distinguishedName(X509_CRL_get_issuer(pointer)) }
    package var thisUpdate: Timestamp { Timestamp(asn1: X509_CRL_get0_lastUpdate(pointer)) ?? .distantFuture }
    package var nextUpdate: Timestamp? { Timestamp(asn1: X509_CRL_get0_nextUpdate(pointer)) }

    package static func == (left: RevocationList, right: RevocationList) -> Bool {
        left.digest == right.digest
    }
    package func hash(into hasher: inout Hasher) { hasher.combine(digest) }
}
