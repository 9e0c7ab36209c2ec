import FoundationEssentials

/// Reads the JSON in a web token. The proxy and the key agent must agree on what could be one.
package enum TokenClaims {
    private struct Ignored: Decodable {
        init(from decoder: any Decoder) {}
    }

    /// Whether a request's body could pass for a JWT's claims, as one with `iss` and `aud` does. A caller chooses
    /// the body, and a server that ignores `crit` would take its JWS for a client assertion.
    package static func couldBe(_ body: [UInt8]) -> Bool {
        guard body.first(where: { $0 > 0x20 && $0 < 0x80 }) == UInt8(ascii: "{") else { return false }
        // Most bodies are settled without being parsed. An escape could spell either name.
        let marks = [Array("\"aud\"".utf8), Array("\\u".utf8)]
        let hasMark = marks.contains { mark in
            body.indices.contains { body[$0] == mark[0] && body[$0...].starts(with: mark) }
        }
        guard hasMark else { return false }
        // What this parser cannot read as an object, a more lenient one might.
        return memberNames(in: body)?.isSuperset(of: ["iss", "aud"]) ?? true
    }

    /// Nil unless the text is a JSON object.
    package static func memberNames(in json: [UInt8]) -> Set<String>? {
        decode(json, as: [String: Ignored].self).map { Set($0.keys) }
    }

    package static func decode<Value: Decodable>(_ json: [UInt8], as type: Value.Type) -> Value? {
        guard String(validating: json, as: UTF8.self) != nil else { return nil }
        return try? JSONDecoder().decode(type, from: Data(json))
    }
}
