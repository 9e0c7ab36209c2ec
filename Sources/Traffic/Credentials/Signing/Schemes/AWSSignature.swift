import HTTP
import PKI
import Policy
import Support

/// AWS Signature Version 4, in place of whatever an SDK signed with dummy keys.
extension AWSSettings: SigningScheme {
    private static let algorithm = "AWS4-HMAC-SHA256"
    private static let hashField = "X-Amz-Content-SHA256"
    /// What an SDK puts in `hashField` for a body that it has framed itself, with a checksum at the end.
    private static let framedPayload = "STREAMING-UNSIGNED-PAYLOAD-TRAILER"
    /// Fields that something between the gateway and the service may change.
    private static let unsignedFields: Set = [
        "authorization", "expect", "user-agent", "accept-encoding", "cookie", "trailer", "traceparent",
        "tracestate", "baggage", "x-amzn-trace-id",
    ]

    private var isS3: Bool { ["s3", "s3-outposts", "s3-object-lambda", "s3express"].contains(service) }

    func needsBody(of head: RequestHead) -> Bool { wordInPlaceOfHash(for: head) == nil }

    func sign(_ request: inout SignableRequest, with key: SigningKey) throws(SigningFailure) {
        let query = [FormField](formEncoded: request.head.query)
        try refuseOtherSignatures(in: request.head, query: query)
        let time = request.now.formatted("%Y%m%dT%H%M%SZ")
        request.set("X-Amz-Date", to: time.utf8)
        request.remove("X-Amz-Security-Token")
        let payload = try payloadHash(of: &request)

        let names = request.fieldNames.filter { !Self.unsignedFields.contains($0) }.sorted()
        let signedNames = names.joined(separator: ";")
        var canonical = Array("\(request.head.methodName)\n".utf8)
        canonical += isS3 ? request.path : Self.canonicalPath(request.path)
        canonical += "\n\(Self.canonicalQuery(query))\n".utf8
        canonical += Self.canonicalHeaders(names, of: request)
        canonical += "\n\(signedNames)\n\(payload)".utf8

        let sha256 = SignatureScheme.Digest.sha256
        let scopeParts = [String(time.prefix(8)), region, service, "aws4_request"]
        let scope = scopeParts.joined(separator: "/")
        let string = Array("\(Self.algorithm)\n\(time)\n\(scope)\n\(try sha256.of(canonical).hex)".utf8)
        request.note("canonical request", canonical)
        request.note("string to sign", string)
        let derived = try key.derivedKey.key(for: scope) { () throws(SigningFailure) in
            var derived = Array("AWS4".utf8) + key.secret
            for part in scopeParts { derived = try sha256.of(Array(part.utf8), keyedBy: derived) }
            return derived
        }
        let signature = try sha256.of(string, keyedBy: derived).hex
        let parameters =
            "Credential=\(accessKeyID)/\(scope), SignedHeaders=\(signedNames), Signature=\(signature)"
        request.set("Authorization", to: "\(Self.algorithm) \(parameters)".utf8, isSecret: true)
    }

    /// What is signed where the body's hash would be, for a body that streams. Nil if the body is hashed.
    private func wordInPlaceOfHash(for head: RequestHead) -> String? {
        if isS3, head.fields.value(named: Self.hashField) == Self.framedPayload { return Self.framedPayload }
        return leavesBodyUnsigned ? "UNSIGNED-PAYLOAD" : nil
    }

    /// Also sets the field that repeats it, where the service wants that or the caller sent it.
    private func payloadHash(of request: inout SignableRequest) throws(SigningFailure) -> String {
        let word = wordInPlaceOfHash(for: request.head)
        let payload = if let word { word } else { try SignatureScheme.Digest.sha256.of(request.body).hex }
        if isS3 || word != nil || request.head.fields.value(named: Self.hashField) != nil {
            request.set(Self.hashField, to: payload.utf8)
        }
        // S3 takes no chunks.
        if word == nil, request.head.outgoingFraming == .chunked { request.stateLength() }
        return payload
    }

    /// A signature in the query or in the body cannot be replaced, since neither is ever rewritten.
    private func refuseOtherSignatures(in head: RequestHead, query: [FormField]) throws(SigningFailure) {
        if query.contains(where: { $0.name == "X-Amz-Signature" }) {
            throw .badRequest(
                Problem(
                    "the URL is presigned",
                    hint: "send it without its X-Amz- parameters; the gateway signs it"))
        }
        if head.fields.value(named: Self.hashField)?.hasPrefix("STREAMING-AWS4-") == true {
            throw .badRequest(
                Problem(
                    "each chunk of the body has a signature of its own",
                    hint: "turn off the SDK's chunked encoding or payload signing"))
        }
    }

    /// Without dot segments and doubled slashes, and escaped a second time.
    private static func canonicalPath(_ path: [UInt8]) -> [UInt8] {
        var segments: [String] = []
        for segment in path.split(separator: UInt8(ascii: "/")).map(\.percentEncoded) where segment != "." {
            if segment == ".." { _ = segments.popLast() } else { segments.append(segment) }
        }
        let end = path.last == UInt8(ascii: "/") && !segments.isEmpty ? "/" : ""
        return Array("/\(segments.joined(separator: "/"))\(end)".utf8)
    }

    /// A line for each name, in which a run of spaces and tabs has become one space.
    private static func canonicalHeaders(_ names: [String], of request: SignableRequest) -> [UInt8] {
        var lines: [UInt8] = []
        for name in names {
            let words = request.value(of: name, joinedBy: ",")?.split { $0 == 0x20 || $0 == 0x09 } ?? []
            lines += "\(name):".utf8
            lines += words.joined(separator: " ".utf8)
            lines += "\n".utf8
        }
        return lines
    }

    private static func canonicalQuery(_ query: [FormField]) -> String {
        query.map { ($0.name.percentEncoded, $0.value.percentEncoded) }.sorted { $0 < $1 }
            .map { "\($0.0)=\($0.1)" }.joined(separator: "&")
    }
}
