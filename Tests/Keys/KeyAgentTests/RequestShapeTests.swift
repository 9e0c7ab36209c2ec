import PKI
import Support
import TestSupport
import Testing

@testable import KeyAgent
@testable import Keychain

struct RequestShapeTests {
    private static let components = KeyUse.Components(required: ["digest", "date"], optional: ["psu-*"])
    private static let ukHeader =
        #"{"alg":"PS256","kid":"k","http://openbanking.org.uk/iat":999,"http://openbanking.org.uk/iss":"ORG","#
        + #""crit":["http://openbanking.org.uk/iss"]}"#
    private static let claims = #"{"iss":"acme","sub":"acme","aud":"bank","exp":1300}"#
    private static let cavage = "digest: SHA-256=AA==\ndate: today\npsu-id: ann"
    private static let base =
        "\"digest\": a\n\"date\": b\n\"@signature-params\": (\"digest\" \"date\");created=1000"

    private static let samples: [(use: KeyUse, message: [UInt8])] = [
        (.handshake, certificateVerify), (.clientAssertion, token(#"{"alg":"ES256"}"#, claims)),
        (
            .bearerGrant(issuer: "acme", subject: "ann"),
            token(#"{"alg":"ES256"}"#, claims.replacing(#""sub":"acme""#, with: #""sub":"ann""#))
        ),
        (.cavage(components), Array(cavage.utf8)), (.messageSignature(components), Array(base.utf8)),
        (.openBanking(issuer: "ORG"), token(ukHeader, #"{"payee":"B\u00e4r"}"#)),
    ]

    private static func token(_ header: String, _ payload: String) -> [UInt8] {
        Array("\(header.utf8.base64URL).\(payload.utf8.base64URL)".utf8)
    }

    /// The uses, among all, under which the agent would sign the message.
    private func uses(of message: some Sequence<UInt8>, scheme: SignatureScheme = sha256) -> [KeyUse] {
        let bytes = Array(message)
        return Self.samples.map(\.use).filter {
            SigningPurpose(ofClientMessage: bytes, using: scheme, among: [$0], at: Timestamp(seconds: 1000))
                != nil
        }
    }

    @Test func aMessageServesOneUseAndNoOther() {
        var generator = SeededGenerator(seed: 17)
        for (use, message) in Self.samples {
            #expect(uses(of: message) == [use])
            #expect(uses(of: message, scheme: SignatureScheme(digest: .sha1)).isEmpty)
            for _ in 0..<150 {
                var changed = message
                changed[.random(in: changed.indices, using: &generator)] = .random(
                    in: 0...255, using: &generator)
                #expect(uses(of: changed).allSatisfy { $0 == use })
            }
        }
    }

    @Test(arguments: [
        "", "digest: a", "date: b\ndigest: a", "\(cavage)\n", "\(cavage)\namount: 100", "\(cavage)\r",
        base.replacing("1000", with: "9000"), "\(base);created=9000", base.replacing(" \"date\")", with: ")"),
        "\(base)\n\"psu-id\": ann",
    ])
    func linesOtherThanTheConfiguredOnesAreRefused(text: String) { #expect(uses(of: text.utf8).isEmpty) }

    @Test(arguments: [
        (ukHeader.replacing("ORG", with: "OTHER"), "{}"), (ukHeader.replacing("999", with: "9000"), "{}"),
        (ukHeader.replacing("PS256", with: "RS256"), "{}"), (ukHeader, claims),
        (ukHeader, claims.replacing("aud", with: #"\u0061ud"#)), (ukHeader, "\(claims) trailing"),
        (#"{"alg":"ES256"}"#, claims.replacing(#""sub":"acme""#, with: #""sub":"admin""#)),
    ])
    func aTokenForAnotherSignerTimeOrPurposeIsRefused(header: String, payload: String) {
        #expect(uses(of: Self.token(header, payload)).isEmpty)
    }

    @Test func rulesWithoutSignaturesArePackedAsAReleasedAgentReadsThem() throws {
        var rules = AgentRules(identities: ["a"])
        let released = rules.packed.exposed
        #expect(try AgentRules(unpacking: Secret(released)).keyUses["a"] == [.handshake, .clientAssertion])
        rules.keyUses = KeyUses(["a": Self.samples.map(\.use)])
        #expect(rules.packed.exposed.starts(with: released))
        #expect(try AgentRules(unpacking: rules.packed).keyUses["a"] == Self.samples.map(\.use))
    }
}
