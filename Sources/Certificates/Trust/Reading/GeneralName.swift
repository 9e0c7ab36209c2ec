import COpenSSL
import PKI

/// A name in an extension, as written there: not canonical, and not safe to print.
enum GeneralName: Equatable, Sendable {
    case dns(String)
    case uri(String)
    case directory(DirectoryName)
    case other(der: [UInt8])

    init(_ pointer: UnsafeMutablePointer<GENERAL_NAME>) {
        let name = pointer.pointee
        if name.type == GEN_DNS || name.type == GEN_URI {
            let text = String(decoding: [UInt8](asn1: name.d.ia5), as: UTF8.self)
            self = name.type == GEN_DNS ? .dns(text) : .uri(text)
        } else if name.type == GEN_DIRNAME, let directory = DirectoryName(copying: name.d.directoryName) {
            self = .directory(directory)
        } else {
            self = .other(der: encodeDER { i2d_GENERAL_NAME(pointer, $0) })
        }
    }

    /// From a `GENERAL_NAMES`.
    static func all(in stack: OpaquePointer?) -> [GeneralName] {
        stackElements(stack).map { GeneralName($0.assumingMemoryBound(to: GENERAL_NAME.self)) }
    }

    var dns: String? { if case .dns(let text) = self { text } else { nil } }

    /// The URI, if it is one that the gateway could fetch and that is safe in a request line.
    var webAddress: String? {
        guard case .uri(let text) = self, text.utf8.count <= 2048,
            text.utf8.allSatisfy({ (0x21...0x7E).contains($0) }),
            ["http://", "https://"].contains(where: text.lowercased().hasPrefix)
        else { return nil }
        return text
    }

    func isDirectory(_ name: OpaquePointer?) -> Bool {
        if case .directory(let own) = self { X509_NAME_cmp(own.pointer, name) == 0 } else { false }
    }
}

/// An `X509_NAME`, compared as RFC 5280 says: without regard to case, spacing or string type.
final class DirectoryName: Equatable, Sendable {
    nonisolated(unsafe) let pointer: OpaquePointer

    init?(copying name: OpaquePointer?) {
        guard let name, let copy = X509_NAME_dup(name) else { return nil }
        pointer = copy
    }

    deinit { X509_NAME_free(pointer) }

    static func == (left: DirectoryName, right: DirectoryName) -> Bool {
        X509_NAME_cmp(left.pointer, right.pointer) == 0
    }
}
