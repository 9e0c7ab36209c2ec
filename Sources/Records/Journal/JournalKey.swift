import COpenSSL
import Database
import PKI
import Support

/// The secret under which records are sealed.
package struct JournalKey: Sendable {
    /// A stand-in, for a connection whose seals nobody checks: a reader's, or that of a fleet's copy.
    package static let blank = JournalKey(bytes: [0])

    private let bytes: [UInt8]

    init(bytes: [UInt8]) { self.bytes = bytes }

    package init(in file: FilePath) throws(Problem) {
        bytes = Array(String(savedText: try file.read(limit: 4096)).trimmed.utf8)
        guard bytes.count >= 32 else {
            throw Problem(
                "the journal's key is too short", at: SourceLine(file: file),
                hint: "make one with `openssl rand -hex 32`")
        }
    }

    /// Reads the key from `file`, which is first created with a random key if it does not exist.
    package init(keptIn file: FilePath) throws(Problem) {
        if !file.exists {
            try file.folder.createFolder(permissions: 0o700)
            try file.create(Array(([UInt8].random(count: 32).hex + "\n").utf8), permissions: 0o600)
        }
        try self.init(in: file)
    }

    /// HMAC-SHA-256 of the values. Each value follows its type and length, so no two lists give one message.
    func seal(_ values: [SQLValue]) -> [UInt8] {
        var message: [UInt8] = []
        func append(type: UInt8, number: Int64, content: some Sequence<UInt8> = []) {
            message.append(type)
            withUnsafeBytes(of: number.bigEndian) { message += $0 }
            message += content
        }
        for value in values {
            switch value {
            case .null: append(type: 0, number: 0)
            case .integer(let number): append(type: 1, number: number)
            case .text(let text): append(type: 2, number: Int64(text.utf8.count), content: text.utf8)
            case .blob(let blob): append(type: 3, number: Int64(blob.count), content: blob)
            }
        }
        var seal = [UInt8](repeating: 0, count: 32)
        let result = EVP_Q_mac(
            nil, "HMAC", nil, "SHA256", nil, bytes, bytes.count, message, message.count, &seal, 32, nil)
        // A failure must not yield a seal that anyone could predict.
        return result == nil ? .random(count: 32) : seal
    }
}
