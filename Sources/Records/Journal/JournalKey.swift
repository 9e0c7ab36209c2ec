import COpenSSL
import Database
import PKI
import Support

/// The secret under which records are sealed.
package struct JournalKey: Sendable {
    /// For a connection that stores no record.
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

    /// Makes the file if there is none.
    package init(keptIn file: FilePath) throws(Problem) {
        if !file.exists {
            try file.folder.createFolder(permissions: 0o700)
            try file.create(Array(([UInt8].random(count: 32).hex + "\n").utf8), permissions: 0o600)
        }
        try self.init(in: file)
    }

    /// HMAC-SHA-256 of the values, each after its type and length, so that no two lists read the same.
    func seal(_ values: [SQLValue]) -> [UInt8] {
        var message: [UInt8] = []
        func put(_ type: UInt8, _ number: Int64, _ content: some Sequence<UInt8> = []) {
            message.append(type)
            withUnsafeBytes(of: number.bigEndian) { message += $0 }
            message += content
        }
        for value in values {
            switch value {
            case .null: put(0, 0)
            case .integer(let number): put(1, number)
            case .text(let text): put(2, Int64(text.utf8.count), text.utf8)
            case .blob(let blob): put(3, Int64(blob.count), blob)
            }
        }
        var seal = [UInt8](repeating: 0, count: 32)
        let made = EVP_Q_mac(
            nil, "HMAC", nil, "SHA256", nil, bytes, bytes.count, message, message.count, &seal, 32, nil)
        // A failure must not yield a seal that anyone could predict.
        return made == nil ? .random(count: 32) : seal
    }
}

/// A record's place in the chain of seals.
package struct JournalLink: Hashable, Sendable, JSONString {
    let sequence: Int64
    let seal: [UInt8]

    package var description: String { "\(sequence):\(seal.hex)" }

    func next(holding values: [SQLValue], chainDigest: [UInt8]?, under key: JournalKey) -> JournalLink {
        let head: [SQLValue] = [.text("record"), .integer(sequence &+ 1), .blob(seal), chainDigest.sqlValue]
        return JournalLink(sequence: sequence &+ 1, seal: key.seal(head + values))
    }
}

extension JournalLink {
    package init?(_ text: String) {
        let parts = text.split(separator: ":", omittingEmptySubsequences: false)
        guard parts.count == 2, let sequence = Int64(digits: parts[0]), let seal = [UInt8](hex: parts[1])
        else { return nil }
        self.init(sequence: sequence, seal: seal)
    }
}
