import HTTP
import Policy
import Support

/// HTTP Message Signatures (RFC 9421), with the Content-Digest of RFC 9530.
extension MessageSignatureSettings: SigningScheme {
    func needsBody(of head: RequestHead) -> Bool { components.needBody(of: head) }

    func sign(_ request: inout SignableRequest, with key: SigningKey) throws(SigningFailure) {
        request.remove("Signature")
        request.remove("Signature-Input")
        let names = try request.cover(components, hash: digest, digestLabel: digest.rawValue.uppercased())
        let parameters = parameters(listing: names, key: key, at: request.now)
        var base: [UInt8] = []
        for name in names {
            base += "\"\(name)\": ".utf8
            if let derived = Derived(rawValue: name) {
                base += derived.value(in: request)
            } else {
                base += try request.requiredValue(of: name)
            }
            base += "\n".utf8
        }
        base += "\"@signature-params\": \(parameters)".utf8
        request.note("signature base", base)
        request.set("Signature-Input", to: "\(label)=\(parameters)".utf8)
        request.set("Signature", to: "\(label)=:\(try key.sign(base).base64):".utf8, isSecret: true)
    }

    private func parameters(listing names: [String], key: SigningKey, at now: Timestamp) -> String {
        var text = "(\(names.map { "\"\($0)\"" }.joined(separator: " ")));created=\(now.seconds)"
        if let life { text += ";expires=\((now + life).seconds)" }
        // An issuer's name may have a backslash, but a key ID never has a quote.
        let hasBackslash = key.id.utf8.contains(UInt8(ascii: "\\"))
        text += ";keyid=\"\(hasBackslash ? key.id.replacing("\\", with: "\\\\") : key.id)\""
        if let name = algorithmLabel.text(for: key.algorithm) { text += ";alg=\"\(name)\"" }
        if hasNonce { text += ";nonce=\"\(String.randomUUID())\"" }
        if let tag { text += ";tag=\"\(tag)\"" }
        return text
    }
}

extension MessageSignatureSettings.Derived {
    fileprivate func value(in request: SignableRequest) -> [UInt8] {
        switch self {
        case .method: Array(request.head.methodName.utf8)
        case .targetURI: request.url
        case .authority: Array(request.authority.utf8)
        case .scheme: Array("https".utf8)
        case .requestTarget: request.target
        case .path: request.path
        case .query: [UInt8(ascii: "?")] + request.query
        }
    }
}
