import Support

/// `scheme: hmac`: templates for what is signed, and for the fields that carry the result.
package struct HMACSettings: Hashable, Sendable {
    package enum Variable: TemplateVariable {
        case request(RequestPart)
        /// The value of a field of the request.
        case header(String)
        case signature(Encoding)
    }

    package enum RequestPart: String, CaseIterable, Sendable {
        case timestamp, date, id, method, host, path, query, target, url, body
        case milliseconds = "timestamp_ms"
        case isoTime = "timestamp_iso"
        case hexBodyHash = "body_sha256"
        case base64BodyHash = "body_sha256_base64"
    }

    package enum Encoding: String, CaseIterable, Sendable { case hex, base64, base64url }

    package struct Header: Hashable, Sendable {
        package let name: String
        package let value: Template<Variable>
        package let carriesSignature: Bool
    }

    package let message: Template<Variable>
    package let headers: [Header]
    package let hash: HashName
    package let coversBody: Bool

    init(_ values: SignatureSettings.Values) throws(Problem) {
        message = try Self.message(values.required(.message))
        headers = try Self.headers(values.required(.headers))
        hash = try values[.hash]?.choice(of: HashName.self) ?? .sha256
        coversBody = (message.variables + headers.flatMap(\.value.variables)).contains {
            [.request(.body), .request(.hexBodyHash), .request(.base64BodyHash)].contains($0)
        }
    }

    /// White space at either end is a part of the message.
    private static func message(_ node: Node) throws(Problem) -> Template<Variable> {
        guard let text = node.text, !text.isEmpty else {
            throw node.unexpected("a template", hint: "write it in quotes, like \"{timestamp}.{body}\"")
        }
        let message = try Template<Variable>(text, at: node.place)
        guard !message.variables.contains(where: \.isSignature) else {
            throw Problem(
                "the message cannot hold its own signature", at: node.place,
                hint: "{hex}, {base64} and {base64url} go in `headers`")
        }
        return message
    }

    private static func headers(_ node: Node) throws(Problem) -> [Header] {
        var headers: [Header] = []
        for header in try FixedHeader.all(in: node) {
            let value = try Template<Variable>(header.value, at: node.place)
            guard !value.variables.contains(.request(.body)) else {
                throw Problem(
                    "the header \(header.name) cannot hold the body", at: node.place,
                    hint: "use {body_sha256}")
            }
            let carriesSignature = value.variables.contains(where: \.isSignature)
            headers.append(Header(name: header.name, value: value, carriesSignature: carriesSignature))
        }
        guard headers.contains(where: \.carriesSignature) else {
            throw Problem(
                "none of these headers carries the signature", at: node.place,
                hint: "put {hex}, {base64} or {base64url} in one, like {X-Signature: \"v1={hex}\"}")
        }
        return headers
    }
}

extension HMACSettings.Variable {
    package static var names: [String] {
        HMACSettings.RequestPart.allCases.map(\.rawValue) + ["header:NAME"]
            + HMACSettings.Encoding.allCases.map(\.rawValue)
    }

    package init?(name: String) {
        let field = String(name.trimmingPrefix("header:"))
        if let part = HMACSettings.RequestPart(rawValue: name) {
            self = .request(part)
        } else if let encoding = HMACSettings.Encoding(rawValue: name) {
            self = .signature(encoding)
        } else if field != name, FixedHeader.isName(field) {
            self = .header(field.lowercased())
        } else {
            return nil
        }
    }

    fileprivate var isSignature: Bool { if case .signature = self { true } else { false } }
}
