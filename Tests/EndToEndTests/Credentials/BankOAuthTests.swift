import Foundation
import PKI
import Support
import TestSupport
import Testing

/// OAuth as banks and large providers run it.
struct BankOAuthTests {
    private let byAssertion = "client_id: private_key_jwt, signing_identity: signer"

    /// Imports a self-signed identity named `signer`, made with these options of `openssl req`. Returns its public key.
    private func importSigner(_ options: String, in lab: Lab) throws -> String {
        try lab.scratch.shell(
            "openssl req -x509 -noenc -subj /CN=signer -keyout s.key -out s.crt \(options) 2>&1")
        try lab.succeed("identity import signer s.crt s.key")
        return try lab.scratch.shell("openssl pkey -in s.key -pubout")
    }

    @Test func fapiAThumbprintAndTheBearerGrantEachGetAToken() async throws {
        try await Lab.run { lab in
            let signer = try lab.root.issue("signer", as: .client, key: .rsa(bits: 2048))
            let bank = try Authlib(in: lab, ["publicKey": signer.publicKeyPEM])
            let gateway = try lab.gateway(identities: ["signer": signer], "workers: 2")
            func assertion(of credential: String) throws -> [String: String] {
                #expect(try gateway.reload(bank.yaml(credential)))
                let answer = try gateway.call()
                #expect(answer.status == 200, "\(answer)")
                return try #require(bank.events("/token").last?.jwt)
            }
            let released = try assertion(of: "\(Authlib.tokenURL), \(byAssertion)")
            #expect(released.keys.sorted() == ["alg", "aud", "exp", "iat", "iss", "jti", "sub", "typ"])
            #expect(released["alg"] == "RS256")

            let keyID = "key_id: {\"\(signer.certificate.pin)\": k7}"
            let entra = try assertion(of: "\(Authlib.tokenURL), \(byAssertion), thumbprint: true, \(keyID)")
            #expect(entra["x5t#S256"] == signer.certificate.der.sha256.base64URL)
            #expect(entra["nbf"] == entra["iat"])
            #expect(entra["kid"] == "k7")

            let grant = try assertion(
                of: "\(Authlib.tokenURL), \(byAssertion), grant: jwt_bearer, subject: ann, scopes: [payments]"
            )
            #expect(grant["sub"] == "ann")
            #expect(grant["scope"] == "payments")
            #expect(try bank.events("/token").last?.form["client_assertion"] == nil)

            try bank.set(["audience": "https://auth.test"])
            let fapi = try assertion(of: "issuer: \"https://auth.test\", profile: fapi2, \(byAssertion)")
            #expect(fapi["aud"] == "https://auth.test")
            #expect(fapi["alg"] == "PS256")
        }
    }

    @Test func anRSAPSSKeySignsWithPS256AndAnotherCurveIsNotPassedOffAsES256() async throws {
        try await Lab.run { lab in
            let bank = try Authlib(in: lab)
            let gateway = try lab.idleGateway()
            try bank.set(["publicKey": importSigner("-newkey rsa-pss -pkeyopt rsa_keygen_bits:2048", in: lab)]
            )
            try gateway.configure(bank.yaml("\(Authlib.tokenURL), \(byAssertion)"))
            try gateway.start()
            #expect(try gateway.call().body == "token 1")
            #expect(try bank.events("/token").map(\.algorithm) == ["PS256"])

            for curve in ["brainpoolP256r1", "secp256k1"] {
                _ = try importSigner("-newkey ec -pkeyopt ec_paramgen_curve:\(curve)", in: lab)
                let words = "its \(curve) key cannot sign a client assertion"
                // The journal may count this as a repeat of the other curve's refusal, under that one's words.
                let answer = try gateway.call { $0.body.contains(words) }
                try gateway.expectUnavailable(answer, "key cannot sign a client assertion")
                #expect(try lab.command("check").description.contains(words))
            }
            #expect(try bank.events("/token").count == 1)
        }
    }

    @Test func aServerIsTakenAsItIs() async throws {
        try await Lab.run { lab in
            let script = """
                import json
                body()
                if "openid" in target: respond("{}", 403)
                elif method == "GET": respond(json.dumps({"issuer": "https://auth.test",
                    "token_endpoint": "https://auth.test/token", "revocation_endpoint": "/revoke"}))
                else: respond(json.dumps({"access_token": "t", "token_type": "Application Access Token"}))
                """
            let auth = try lab.origin(.init(serving: lab.root.server("auth.test")), script: script)
            let api = try lab.origin(script: "respond(field('Authorization'))")
            func yaml(_ more: String) -> String {
                """
                credentials: {bank: {type: oauth2, issuer: "https://auth.test", client_id: a, secret: a/b, \(more)}}
                hosts: {a.test: {connect_to: \(api.address), credential: bank}, auth.test: {connect_to: \(auth.address)}}
                """
            }
            let gateway = try lab.gateway(secrets: ["a/b": "secret"], yaml(""))
            let refusal = try gateway.call()
            try gateway.expectUnavailable(refusal, "not a bearer token")
            #expect(refusal.body.contains("prefix: \"Bearer \""))
            #expect(try api.gotNoByte())
            #expect(try gateway.reload(yaml("prefix: \"Bearer \"")))
            #expect(try gateway.call().body == "Bearer t")
        }
    }

    @Test func aDeviceLoginOutlastsALostPoll() async throws {
        try await Lab.run { lab in
            let script = """
                import os
                body()
                if target == "/device":
                    respond('{"device_code":"d","user_code":"U","verification_uri":"https://auth.test/","interval":1}')
                elif not os.path.exists("lost"): os.mkdir("lost"); cut()
                else: respond('{"access_token":"t","refresh_token":"r"}')
                """
            let auth = try lab.origin(.init(serving: lab.root.server("auth.test")), script: script)
            try lab.idleGateway().configure(
                """
                credentials:
                  bank: {type: oauth2, client_id: a, grant: device_code, \(Authlib.tokenURL), device_url: "https://auth.test/device"}
                hosts: {auth.test: {connect_to: \(auth.address)}}
                """)
            let outcome = try lab.command("login bank")
            #expect(outcome.status == 0, "\(outcome)")
            #expect(try auth.requests().count { $0.line.contains("/token") } == 2)
        }
    }
}
