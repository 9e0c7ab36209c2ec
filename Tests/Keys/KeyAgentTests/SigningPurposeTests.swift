import Addresses
import COpenSSL
import PKI
import Support
import TestSupport
import Testing

@testable import KeyAgent

@Suite struct SigningPurposeTests {
    private func purpose(_ message: some Sequence<UInt8>, _ scheme: SignatureScheme = sha256)
        -> SigningPurpose?
    {
        SigningPurpose(ofClientMessage: Array(message), using: scheme, at: Timestamp(seconds: 1000))
    }

    private func purpose(of certificate: Certificate) -> SigningPurpose? {
        SigningPurpose(
            ofCertificate: encodeDER { i2d_re_X509_tbs(certificate.pointer, $0) }, using: sha256, at: .now)
    }

    @Test func onlyAClientsHandshakeIsSigned() {
        func transcript(_ types: [UInt8]) -> [UInt8] { types.flatMap { [$0, 0, 0, 2, 9, 9] } }
        #expect(purpose(certificateVerify) == .handshake)
        #expect(purpose(transcript([1, 2, 11, 22, 12, 13, 14, 11, 16])) == .handshake)
        #expect(
            purpose(transcript([1, 2, 11, 13, 14, 11, 16]), SignatureScheme(digest: .md5AndSHA1))
                == .handshake)
        let refused = [
            [], certificateVerify + [0],
            Array(
                String(decoding: certificateVerify, as: UTF8.self).replacing("client", with: "server").utf8),
            transcript([1, 2]), transcript([1, 2, 11, 13, 14, 11, 16]) + [0],
            Array(transcript([1, 2, 11, 13, 14, 11, 16]).dropLast()),
        ]
        for message in refused { #expect(purpose(message) == nil) }
        #expect(purpose(certificateVerify, SignatureScheme(digest: .sha1)) == nil)
    }

    @Test func onlyAShortLivedSelfIssuedTokenIsAnAssertion() {
        func token(_ claims: String) -> [UInt8] {
            let parts = [#"{"alg":"ES256"}"#, "{\(claims)}"].map {
                $0.utf8.base64.replacing("+", with: "-").replacing("/", with: "_").replacing("=", with: "")
            }
            return Array(parts.joined(separator: ".").utf8)
        }
        let claims = #""iss":"acme","sub":"acme","aud":["https://bank/?>>"],"jti":"1","exp":1300"#
        #expect(purpose(token(claims)) == .clientAssertion)
        let refused = [
            claims + #","amount":100"#, claims.replacing("1300", with: "99999"),
            claims.replacing("1300", with: "1e999"),
            claims.replacing(#""sub":"acme""#, with: #""sub":"admin""#), claims.replacing("aud", with: "nbf"),
            claims + #","\ud800":1"#,
            claims + #","\x":1"#,
        ]
        for text in refused { #expect(purpose(token(text)) == nil) }
        var generator = SeededGenerator(seed: 3)
        for _ in 0..<2000 {
            var text = Array(claims)
            for _ in 0..<2 {
                text[.random(in: text.indices, using: &generator)] =
                    "\\\"{}[],:u0-.e\0\n".randomElement(using: &generator) ?? " "
            }
            #expect(purpose(token(String(text))) != .handshake)
        }
    }

    @Test func theCASignsOnlyServerLeaves() throws {
        let root = try Issued.root("CA")
        #expect(purpose(of: try root.server("a.test").certificate) == .leafCertificate(names: ["a.test"]))
        let refused = [
            root, try root.intermediate("sub"), try root.issue("person", as: .client),
            try root.server("a.test", validity: .now...(.now + .days(900))),
        ]
        for issued in refused { #expect(purpose(of: issued.certificate) == nil) }
        #expect(SigningPurpose(ofCertificate: certificateVerify, using: sha256, at: .now) == nil)
    }
}
