import PKI
import Support

@testable import KeyAgent
@testable import Keychain

extension Harness {
    /// A frame's header and body. The body is read as all that follows, so that its size need not be guessed.
    static let agent = Harness(name: "agent", seeds: requests.map(frame)) { input in
        guard let header = try? FrameHeader(decoding: Array(input.first(FrameHeader.size)), limit: .max)
        else { return false }
        precondition(header.encoded.elementsEqual(input.first(FrameHeader.size)))
        let body = Secret(input.after(FrameHeader.size))
        switch header.kind {
        case .failure: return repacks(KeychainError.self, body)
        case .answer:
            return repacks(SignerDescription.self, body) || repacks(KeychainStatus.self, body)
                || repacks([Item].self, body)
        case .request:
            if case .sign(_, _, let scheme, let message)? = try? Request(unpacking: body) {
                _ = SigningPurpose(ofClientMessage: message, using: scheme, at: .now)
                _ = SigningPurpose(ofCertificate: message, using: scheme, at: .now)
            }
            return repacks(Request.self, body)
        }
    }

    private static var requests: [Request] {
        let secret = Secret("secret".utf8)
        let scheme = SignatureScheme(digest: .sha256, usesPSS: false)
        let assertion = [#"{"alg":"ES256"}"#, #"{"iss":"a","sub":"a","aud":"b","exp":1}"#]
            .map(\.utf8.base64URL).joined(separator: ".")
        let messages: [[UInt8]] = [
            (String(repeating: " ", count: 64) + "TLS 1.3, client CertificateVerify\0").latin1
                + repeatElement(1, count: 32),
            assertion.latin1, [1, 2, 11, 13, 14, 11, 16].flatMap { [$0, 0, 0, 1, 9] },
        ]
        return messages.map { .sign(.identity("a"), publicKey: [1], scheme, message: $0) } + [
            .revision, .secret("a/b"), .replaceLogin("a", old: secret, new: nil), .list(Query()),
            .attach([[1, 2], [3]], toIdentity: "a"), .importItems([], replacing: true),
            .add(Item(symmetricKey: secret, label: "a"), otherwise: Amendment(), proof: secret),
        ]
    }
}

private func frame(_ request: Request) -> [UInt8] {
    let body = request.packed.withBytes { Array($0) }
    return FrameHeader(kind: .request, number: 1, bodySize: body.count).encoded + body
}

/// Whatever can be read can be written, and then read as the same.
func repacks<Value: Packable>(_: Value.Type, _ bytes: Secret) -> Bool {
    guard let packed = (try? Value(unpacking: bytes))?.packed else { return false }
    precondition((try? Value(unpacking: packed))?.packed == packed)
    return true
}
