import Foundation
import PKI
import Support
import TestSupport

/// Parsed JSON, for tests to walk: `json["hosts"][0]["name"].text`.
struct Document: CustomStringConvertible {
    let value: Any?

    subscript(name: String) -> Document { Document(value: (value as? [String: Any])?[name]) }
    subscript(index: Int) -> Document { items.dropFirst(index).first ?? Document(value: nil) }

    var items: [Document] { (value as? [Any] ?? []).map(Document.init(value:)) }
    var text: String? { value as? String }
    var number: Int? { value as? Int }
    var flag: Bool? { value as? Bool }
    var description: String { "\(value ?? "nothing")" }

    func first(_ name: String, is wanted: String) -> Document {
        items.first { $0[name].text == wanted } ?? Document(value: nil)
    }
}

extension Document {
    init(parsing text: some StringProtocol) throws {
        value = try JSONSerialization.jsonObject(with: Data(text.utf8))
    }
}

/// A gateway's admin listener.
struct Admin {
    let port: UInt16

    var setting: String { "admin: 127.0.0.1:\(port)" }

    func get(_ target: String, host: String = "127.0.0.1", authorization: String? = nil) throws -> Message {
        let field = authorization.map { "Authorization: \($0)\r\n" } ?? ""
        return try Wire(port: port).exchange("GET \(target) HTTP/1.1\r\nHost: \(host)\r\n\(field)\r\n")
    }

    func api(_ route: String) throws -> Document { try Document(parsing: get("/api/v1/" + route).utf8Body) }

    /// `series` is as the scrape writes it, without `pingate_`.
    func metric(_ series: String) throws -> Int? {
        try get("/metrics").body.split(separator: "\n").first { $0.hasPrefix("pingate_\(series) ") }?
            .split(separator: " ").last.flatMap { Int($0) }
    }

    func waitFor(_ series: String, toBe value: Int) throws {
        try waitUntil("\(series) to be \(value); it is \(String(describing: try? metric(series)))") {
            usleep(30_000)
            return try metric(series) == value
        }
    }
}

extension Message {
    var utf8Body: String { String(decoding: body.unicodeScalars.map { UInt8($0.value) }, as: UTF8.self) }
}

extension Lab {
    func admin() throws -> Admin { Admin(port: try reservePort()) }

    /// The pin of a key that nothing has.
    static func strayPin(_ number: Int) -> Pin { Pin(subjectPublicKeyInfo: Array("stray \(number)".utf8)) }

    /// Waits until a file has that many whole lines, and parses them.
    func jsonLines(_ name: String, atLeast count: Int) throws -> [Document] {
        var text = ""
        try waitUntil("\(count) lines in \(name), which has: \(text)") {
            text = (try? scratch.read(name)) ?? ""
            return text.hasSuffix("\n") && text.count { $0 == "\n" } >= count
        }
        return try text.split(separator: "\n").map(Document.init(parsing:))
    }
}

extension Gateway {
    func store(_ secret: String, as item: String) throws {
        let outcome = try scratch.pingate("keychain", "set", item, input: Array(secret.utf8))
        guard outcome.status == 0 else { throw Problem("\(outcome)") }
    }
}

extension Origin {
    /// Waits for that many requests with a body.
    func posts(atLeast count: Int) throws -> [Message] {
        try waitUntil("\(count) posts") {
            usleep(20_000)
            return try requests().count { !$0.body.isEmpty } >= count
        }
        return try requests()
    }
}
