import FoundationEssentials
import HTTP
import PKI
import Support

@testable import Credentials
@testable import KeyAgent
@testable import Policy

private let signatures: [SignatureSettings] = fixture {
    let text = """
        credentials:
          a: {type: signature, scheme: rfc9421, secret: s/k, key_id: k, optional_components: [content-length, "x-*"],
              components: ["@method", "@target-uri", "@path", "@query", content-digest]}
          b: {type: signature, scheme: cavage, secret: s/k, key_id: k, components: (request-target) host x-request-id,
              optional_components: [digest, content-type, content-length, date, "psu-*"]}
          c: {type: signature, scheme: uk-open-banking, identity: i, key_id: k, issuer: o/s}
          d: {type: signature, scheme: uk-open-banking, identity: i, key_id: k, issuer: o/s, b64: false}
          e: {type: signature, scheme: aws-sigv4, access_key_id: A, secret: s/k, region: r, service: execute-api}
          f: {type: signature, scheme: aws-sigv4, access_key_id: A, secret: s/k, region: r, service: s3}
          g: {type: signature, scheme: hmac, secret: s/k, message: "{header:x-id}.{header:x-at}.{url}.{body}",
              headers: {X-At: "{timestamp} {path}", X-Signature: "{header:x-id},{query},{hex}"}}
        """
    return loaded(["pingate.yaml": Data(text.utf8)])?.credentials.all.compactMap(\.signature)
}

/// A secret serves every scheme here, since what is signed does not depend on the kind of key.
private let key: SigningKey = fixture { try SigningKey(secret: "secret", named: "s/k", in: .text, id: "k") }

private let uses: [KeyUse] = ([.handshake, .clientAssertion] + signatures.compactMap(keyUse)).distinct

extension Harness {
    /// Each input is read as a request to sign, as a message for the key agent, and as a template.
    static let signing = Harness(name: "signing", seeds: requests + messages + templates) { input in
        let shapes = admittingUses(of: Array(input))
        precondition(shapes.count <= 1)
        return [signsRequest(in: input), isTemplate(input), !shapes.isEmpty].contains(true)
    }

    private static let requests = [
        "POST /a/../b%20c?z=1&a=%2B+&a HTTP/1.1\r\nHost: a\r\nContent-Length: 7\r\nX-Id: 1\r\nX-Id:\r\nPSU-ID: a  b\r\n\r\n{\"a\":1}",
        "PUT https://a?b HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\nX_At: 1\r\nDigest: x\r\nX-Id: 2\r\n\r\n{\"iss\":1,\"\\u0061ux\":2}",
        "GET / HTTP/1.1\r\nHost: a\r\nConnection: x-hop\r\nX-Hop: 1\r\nDate: x\r\nX-Amz-Content-SHA256: STREAMING-UNSIGNED-PAYLOAD-TRAILER\r\n\r\n",
    ].map(\.latin1)

    private static var messages: [[UInt8]] {
        signatures.filter { keyUse(of: $0) != nil }.map { settings in
            fixture {
                requests[0].withUnsafeBytes { input in
                    requestHead(in: input).flatMap { signed($0.head, body: Array($0.rest), by: settings) }
                }?.texts.last?.bytes
            }
        }
    }

    private static let templates = ["{{\"t\":{timestamp_ms}}}\n{header:X-Id}{body_sha256}".latin1]
}

private func keyUse(of settings: SignatureSettings) -> KeyUse? {
    func components(_ covered: CoveredComponents) -> KeyUse.Components {
        KeyUse.Components(required: covered.required, optional: covered.optional)
    }
    return switch settings.scheme {
    case .cavage(let scheme): .cavage(components(scheme.components))
    case .messageSignature(let scheme): .messageSignature(components(scheme.components))
    case .openBanking(let scheme): .openBanking(issuer: scheme.issuer)
    case .aws, .hmac: nil
    }
}

private func admittingUses(of message: [UInt8]) -> [KeyUse] {
    let scheme = SignatureScheme(digest: .sha256)
    return uses.filter {
        SigningPurpose(ofClientMessage: message, using: scheme, among: [$0], at: fixtureTime) != nil
    }
}

private func signed(_ head: RequestHead, body: [UInt8], by settings: SignatureSettings) -> SignableRequest? {
    var request = SignableRequest(head, edits: RequestEdits(), body: body, to: fixtureEndpoint)
    request.fixedTime = fixtureTime
    do { try settings.signingScheme.sign(&request, with: key) } catch { return nil }
    return request
}

/// An origin that rebuilds the signed text from what it receives gets the same text, and the key agent takes
/// that text for its own scheme alone. What follows the head stands for the body, whatever its framing.
private func signsRequest(in input: Bytes) -> Bool {
    guard let (head, rest) = requestHead(in: input), head.hasBody != rest.isEmpty else { return false }
    let body = Array(rest)
    for settings in signatures {
        guard let request = signed(head, body: body, by: settings) else { continue }
        let sent = written { head.write(to: &$0, edits: request.edits) }
        let received = reread(sent) {
            try RequestHead($0, limits: MessageLimits(headBytes: 1 << 16, fieldCount: 100))
        }
        guard let received else { preconditionFailure("the signed head is malformed") }
        let rebuilt = signed(received, body: body, by: settings)
        precondition(rebuilt?.texts.map(\.bytes) == request.texts.map(\.bytes))
        if let use = keyUse(of: settings) {
            precondition(admittingUses(of: request.texts.last?.bytes ?? []) == [use])
        }
    }
    return true
}

/// A template's parts spell the text that it was read from, but for the letter case of a header's name.
private func isTemplate(_ input: Bytes) -> Bool {
    guard let text = String(validating: input, as: UTF8.self),
        let template = try? Template<HMACSettings.Variable>(text, at: SourceLine(file: "input"))
    else { return false }
    let spelled = template.parts.map { part -> String in
        switch part {
        case .text(let text): text == "{" || text == "}" ? text + text : text
        case .variable(.request(let part)): "{\(part.rawValue)}"
        case .variable(.header(let name)): "{header:\(name)}"
        case .variable(.signature(let encoding)): "{\(encoding.rawValue)}"
        }
    }
    precondition(spelled.joined().lowercased() == text.lowercased())
    return !template.variables.isEmpty
}
