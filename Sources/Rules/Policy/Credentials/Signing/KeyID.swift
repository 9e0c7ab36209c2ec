import PKI
import Support

/// The name by which a partner knows a key. It is worked out from the certificate that signs, so that it
/// follows a renewal.
package enum KeyID: Hashable, Sendable {
    package enum Variable: String, CaseIterable, TemplateVariable {
        case serial, issuer, sha256, sha1
        case upperSerial = "serial_upper"
        case decimalSerial = "serial_decimal"
        case escapedIssuer = "issuer_escaped"

        package init?(name: String) { self.init(rawValue: name) }
        package static var names: [String] { allCases.map(\.rawValue) }
    }

    case fixed(String)
    case template(Template<Variable>)
    /// IDs that the partner has assigned, by the pin of the key.
    case assigned([Pin: String])

    /// Nil if it depends on the certificate.
    package var fixedText: String? { if case .fixed(let text) = self { text } else { nil } }

    package func text(for certificate: Certificate) throws(Problem) -> String {
        switch self {
        case .fixed(let text):
            return text
        case .template(let template):
            let filled = try template.filled { variable throws(Problem) in
                Array(try variable.value(in: certificate).utf8)
            }
            return String(decoding: filled, as: UTF8.self)
        case .assigned(let names):
            if let name = names[certificate.pin] { return name }
            throw Problem(
                "`key_id` has no entry for its key",
                hint: "add \"\(certificate.pin)\" to `key_id`, with the ID that the partner gave that key")
        }
    }
}

extension KeyID {
    /// A signature's `key_id`: text, which may have variables, or a map from pin to ID.
    init(_ node: Node) throws(Problem) {
        guard !node.isMap else {
            self = try Self.byPin(in: node)
            return
        }
        let text = try node.headerText("a key ID")
        self = text.contains("{") ? .template(try Template(text, at: node.place)) : .fixed(text)
    }

    static func byPin(in node: Node) throws(Problem) -> KeyID {
        var names: [Pin: String] = [:]
        for field in try node.fields(like: "{\"sha256/PIN\": ID}") {
            guard let pin = try? Pin.written(field.key) else {
                throw Problem(
                    "\(field.key.quoted) is not the pin of a key", at: field.place,
                    hint:
                        "`pingate identity show NAME` prints it; put an ID that begins with a brace in quotes"
                )
            }
            names[pin] = try field.value.headerText("a key ID")
        }
        guard !names.isEmpty else {
            throw node.unexpected("a key ID", hint: "give the partner's ID for the key")
        }
        return .assigned(names)
    }
}

extension KeyID.Variable {
    fileprivate func value(in certificate: Certificate) throws(Problem) -> String {
        switch self {
        case .serial: certificate.hexSerial
        case .upperSerial: certificate.hexSerial.uppercased()
        case .decimalSerial: certificate.decimalSerial
        case .issuer: Self.fitForHeader(certificate.issuer)
        case .escapedIssuer: Self.fitForHeader(certificate.strictIssuer).replacing(" ", with: "%20")
        case .sha256: certificate.der.sha256.hex
        case .sha1: try SignatureScheme.Digest.sha1.hash(certificate.der).hex
        }
    }

    /// Percent-encodes a quote, which would end the ID, and whatever is not printable ASCII.
    private static func fitForHeader(_ text: String) -> String {
        text.utf8.map { byte in
            let isPlain = (0x20..<0x7F).contains(byte) && byte != UInt8(ascii: "\"")
            return isPlain ? String(Unicode.Scalar(byte)) : [byte].percentEncoded
        }.joined()
    }
}
