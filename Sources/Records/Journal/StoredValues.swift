import Addresses
import Database
import PKI
import Support
import Telemetry

/// A value that is stored as its description.
package protocol StoredAsText: SQLStorable, CustomStringConvertible {
    init?(stored text: String)
}

extension StoredAsText {
    package var sqlValue: SQLValue { .text(description) }

    package init?(sqlValue: SQLValue) {
        guard let text = String(sqlValue: sqlValue) else { return nil }
        self.init(stored: text)
    }
}

extension ViolationID: StoredAsText {
    package init?(stored text: String) { self.init(text) }
}

extension TraceContextID: StoredAsText {
    package init?(stored text: String) { self.init(text) }
}

extension HostName: StoredAsText {
    package init?(stored text: String) { try? self.init(parsing: text) }
}

extension SocketAddress: StoredAsText {
    package init?(stored text: String) {
        guard let colon = text.lastIndex(of: ":"), let port = UInt16(digits: text[colon...].dropFirst()),
            let ip = HostName(stored: String(text[..<colon]))?.address
        else { return nil }
        self.init(ip: ip, port: port)
    }
}

extension SQLValue: SQLStorable {
    package var sqlValue: SQLValue { self }

    package init?(sqlValue: SQLValue) { self = sqlValue }
}

extension Sequence where Element: SQLStorable {
    /// The values as bound parameters with commas between them, for `VALUES (…)` or `IN (…)`.
    var commaSeparated: SQL { map { "\($0)" as SQL }.joined(by: ",") }
}

/// A list of pins, stored as their digests one after another.
struct StoredPins: SQLStorable {
    private static let digestSize = 32

    let pins: [Pin]

    init(_ pins: [Pin]) { self.pins = pins }

    init?(sqlValue: SQLValue) {
        let size = Self.digestSize
        guard let bytes = [UInt8](sqlValue: sqlValue), bytes.count.isMultiple(of: size) else { return nil }
        pins = stride(from: 0, to: bytes.count, by: size).compactMap { start in
            Pin(digest: Array(bytes[start..<start + size]))
        }
    }

    var sqlValue: SQLValue { .blob(pins.flatMap(\.digest)) }
}

extension [Certificate] {
    /// The chain as it is stored: for each certificate, its length in four big-endian bytes, then its DER.
    var stored: [UInt8] {
        reduce(into: []) { bytes, certificate in
            Swift.withUnsafeBytes(of: UInt32(certificate.der.count).bigEndian) { bytes += $0 }
            bytes += certificate.der
        }
    }
}

/// Reads stored chains. Parsing is slow and the same certificates recur, so the decoder caches them.
struct ChainDecoder {
    private static let cacheLimit = 1000

    /// Makes the error that says that the store is damaged.
    private let damage: (String) -> Problem
    private var parsed: [[UInt8]: Certificate] = [:]

    init(for database: Database) { damage = database.damage }
    init(damage: @escaping (String) -> Problem) { self.damage = damage }

    mutating func decode(_ stored: [UInt8]) throws(Problem) -> [Certificate] {
        if parsed.count > Self.cacheLimit { parsed.removeAll() }
        var chain: [Certificate] = []
        var rest = stored[...]
        while !rest.isEmpty {
            let length = rest.prefix(4).reduce(0) { $0 << 8 | Int($1) }
            let der = Array(rest.dropFirst(4).prefix(length))
            guard der.count == length, let certificate = parsed[der] ?? Certificate(der: der) else {
                throw damage("a stored certificate cannot be read")
            }
            parsed[der] = certificate
            chain.append(certificate)
            rest = rest.dropFirst(4 + length)
        }
        return chain
    }
}
