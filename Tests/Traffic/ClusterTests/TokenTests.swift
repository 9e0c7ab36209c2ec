import PKI
import Policy
import Support
import TestSupport
import Testing

@testable import Cluster

struct TokenTests {
    private let issuer: TokenIssuer

    init() throws { issuer = try TokenIssuer("one") }

    /// The account, or why there is none.
    private func verdict(on token: String, from signer: TokenIssuer? = nil) throws -> String {
        let keys = try ClusterKeys(webKeySet: Array(TokenIssuer.keySet(of: signer ?? issuer).utf8))
        do throws(TokenRefusal) {
            let claims = try ServiceAccountToken(Array(token.utf8)).claims(signedByOneOf: keys)
            return try claims.account(from: TokenIssuer.name, for: "pingate", at: .now).description
        } catch {
            return error.detail
        }
    }

    @Test(arguments: [KeyAlgorithm.rsa(bits: 2048), .ec(bits: 256), .ec(bits: 384), .ec(bits: 521)])
    func eachKindOfKeyThatAnAPIServerTakesIsVerified(algorithm: KeyAlgorithm) throws {
        let signer = try TokenIssuer("one", key: algorithm)
        #expect(try verdict(on: signer.token(), from: signer) == "billing/api")
        #expect(try verdict(on: signer.token()) == TokenRefusal.unknownKey.detail)
    }

    @Test func eachClaimIsChecked() throws {
        let now = Timestamp.now.seconds
        let cases: [(changes: JSON, words: String)] = [
            (["exp": now - 1], "expired at"), (["exp": Int.min], "expired at"),
            (["exp": JSON.null], "never expires"),
            (["nbf": now + 300], "not valid until"), (["iat": Int.max], "not valid until"),
            (["aud": ["api"]], "not for the audience"), (["aud": "pingate2"], "not for the audience"),
            (["aud": JSON.null], "not for the audience"),
            (["iss": TokenIssuer.name + "/"], "from the issuer"),
            (["exp": "\(now + 600)"], "is not a service account's"),
            (["sub": "alice"], "is not a service account's"),
            (["sub": "system:serviceaccount:billing:*"], "is not a service account's"),
            (["sub": "system:serviceaccount:billing:api:x"], "is not a service account's"),
        ]
        for (changes, words) in cases {
            #expect(try verdict(on: issuer.token(changes)).contains(words), "\(changes.text)")
        }
    }

    @Test func whatTheStandardAllowsIsAccepted() throws {
        let ahead = Timestamp.now.seconds + 30
        #expect(try verdict(on: issuer.token(["aud": "pingate"])) == "billing/api")
        #expect(try verdict(on: issuer.token(["aud": ["api", "pingate"]])) == "billing/api")
        #expect(try verdict(on: issuer.token(["nbf": ahead, "iat": ahead])) == "billing/api")
        #expect(try verdict(on: issuer.token(header: ["kid": JSON.null])) == "billing/api")
    }

    @Test func theHeaderCannotChooseHowTheTokenIsChecked() throws {
        let headers: [JSON] = [
            ["alg": "none"], ["alg": "HS256"], ["alg": "RS256"], ["alg": "ES384"], ["alg": JSON.null],
            ["crit": ["b64"]],
            ["kid": "two"], ["kid": 1], ["jwk": String(repeating: "x", count: 600)],
        ]
        for header in headers {
            #expect(try verdict(on: issuer.token(header: header)).hasPrefix("is "), "\(header.text)")
        }
    }

    @Test func aTokenPastTheLimitIsRefusedThoughItIsSigned() throws {
        let token = try issuer.token(["more": String(repeating: "x", count: ServiceAccountToken.sizeLimit)])
        #expect(try verdict(on: token) == TokenRefusal.malformed.detail)
    }

    @Test func noChangeToATokenIsAccepted() throws {
        var generator = SeededGenerator(seed: 21)
        let original = Array(try issuer.token().utf8)
        for _ in 0..<300 {
            var changed = original
            // The last character has bits that a lax decoder ignores.
            let index =
                Bool.random(using: &generator)
                ? Int.random(in: original.indices, using: &generator) : original.count - 1
            let replacement = [UInt8.random(in: 0x20...0x7E, using: &generator)].prefix(
                .random(in: 0...1, using: &generator))
            changed.replaceSubrange(index..<index + .random(in: 0...1, using: &generator), with: replacement)
            guard changed != original else { continue }
            #expect(try verdict(on: String(decoding: changed, as: UTF8.self)).hasPrefix("is "))
        }
    }

    @Test func aKeySetGivesOnlyStrongSigningKeys() throws {
        let weak = try TokenIssuer("weak", key: .rsa(bits: 1024))
        let mixed = TokenIssuer.keySet(of: weak, issuer)
        #expect(try ClusterKeys(webKeySet: Array("\u{FEFF}\(mixed)\r\n".utf8)).all.map(\.id) == ["one"])
        for unusable in [
            mixed.replacing("\"sig\"", with: "\"enc\""), mixed.replacing("P-256", with: "P-384"), "{}", "[[",
        ] {
            #expect(throws: Problem.self) { try ClusterKeys(webKeySet: Array(unusable.utf8)) }
        }
    }
}
