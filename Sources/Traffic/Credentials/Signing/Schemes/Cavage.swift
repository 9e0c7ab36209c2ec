import HTTP
import Policy
import Support

/// draft-cavage-http-signatures, which the Berlin Group's and STET's banks use.
extension CavageSettings: SigningScheme {
    func needsBody(of head: RequestHead) -> Bool {
        components.needBody(of: head) || unsignedFields.contains("digest")
    }

    func sign(_ request: inout SignableRequest, with key: SigningKey) throws(SigningFailure) {
        request.remove(header)
        if let certificateHeader, let certificate = key.certificate {
            request.set(certificateHeader, to: certificate.utf8)
        }
        let names = try request.cover(
            components, alsoSending: unsignedFields, hash: digest, digestLabel: digestLabel)
        var string: [UInt8] = []
        for name in names {
            if !string.isEmpty { string += "\n".utf8 }
            string += "\(name): ".utf8
            if name == Self.requestTarget {
                string += "\(request.head.methodName.lowercased()) ".utf8
                string += request.target
            } else {
                string += try request.requiredValue(of: name)
            }
        }
        request.note("signing string", string)
        var text = "\(prefix)keyId=\"\(key.id)\""
        if let name = algorithmLabel.text(for: key.algorithm) { text += ",algorithm=\"\(name)\"" }
        text += ",headers=\"\(names.joined(separator: " "))\",signature=\"\(try key.sign(string).base64)\""
        request.set(header, to: text.utf8, isSecret: true)
    }
}
