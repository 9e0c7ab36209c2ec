import HTTP
import PKI
import Policy
import Support

/// What RFC 9421 and draft-cavage share: each signs a list of the request's parts.
extension SignableRequest {
    /// Adds the fields that the components need and the gateway can make, and returns the names to sign.
    /// `digestLabel` names the hash in a Digest field.
    mutating func cover(
        _ components: CoveredComponents, alsoSending unsigned: [String] = [], hash: HashName,
        digestLabel: String
    ) throws(SigningFailure) -> [String] {
        func isWanted(_ name: String) -> Bool {
            components.required.contains(name) || unsigned.contains(name)
        }
        if isWanted("date"), value(of: "date") == nil { set("Date", to: now.httpDate.utf8) }
        if isWanted("x-request-id"), value(of: "x-request-id") == nil {
            set("X-Request-ID", to: String.randomUUID().utf8)
        }
        if components.mayInclude("content-length"), value(of: "content-length") == nil,
            head.hasBody || isWanted("content-length")
        {
            stateLength()
        }
        // A digest is always the gateway's own. An optional one is sent only with a body.
        for name in CoveredComponents.digestNames where isWanted(name) || components.mayInclude(name) {
            if isWanted(name) || head.hasBody {
                let digest = try hash.digest.of(body).base64
                if name == "digest" {
                    set("Digest", to: "\(digestLabel)=\(digest)".utf8)
                } else {
                    set("Content-Digest", to: "\(hash.rawValue)=:\(digest):".utf8)
                }
            } else {
                remove(name)
            }
        }
        return (components.required + components.optional.flatMap { presentNames(like: $0) }).distinct
    }

    private func presentNames(like pattern: String) -> [String] {
        guard pattern.hasSuffix("*") else { return value(of: pattern) == nil ? [] : [pattern] }
        return fieldNames.filter { $0.hasPrefix(pattern.dropLast()) }
    }
}

extension CoveredComponents {
    static let digestNames = ["digest", "content-digest"]

    /// Whether they cover a digest, or a length that the head does not give.
    func needBody(of head: RequestHead) -> Bool {
        Self.digestNames.contains(where: mayInclude)
            || (mayInclude("content-length") && head.outgoingFraming == .chunked)
    }
}
