import Addresses
import Database
import PKI
import Support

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

/// The digests, one after another.
struct StoredPins: SQLStorable {
    let pins: [Pin]

    init(_ pins: [Pin]) { self.pins = pins }

    init?(sqlValue: SQLValue) {
        guard let bytes = [UInt8](sqlValue: sqlValue), bytes.count.isMultiple(of: 32) else { return nil }
        pins = stride(from: 0, to: bytes.count, by: 32).compactMap {
            Pin(digest: Array(bytes[$0..<$0 + 32]))
        }
    }

    var sqlValue: SQLValue { .blob(pins.flatMap(\.digest)) }
}

extension [Certificate] {
    /// Each certificate's length in four bytes, most significant first, then its DER.
    var stored: [UInt8] {
        reduce(into: []) { bytes, certificate in
            Swift.withUnsafeBytes(of: UInt32(certificate.der.count).bigEndian) { bytes += $0 }
            bytes += certificate.der
        }
    }
}

/// Reads stored chains. Parsing is slow and the same certificates recur, so it remembers some.
struct ChainDecoder {
    private let damage: (String) -> Problem
    private var parsed: [[UInt8]: Certificate] = [:]

    init(for database: Database) { damage = database.damage }
    init(damage: @escaping (String) -> Problem) { self.damage = damage }

    mutating func decode(_ stored: [UInt8]) throws(Problem) -> [Certificate] {
        if parsed.count > 1000 { parsed.removeAll() }
        var (chain, rest) = ([Certificate](), stored[...])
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
