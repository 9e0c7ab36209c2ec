import Foundation
import PKI
import Support
import TestSupport
import Testing

/// Each scheme's requests, as an origin gets them, before a verifier that others wrote.
struct SchemeTests {
    private let payment = #"{"amount":"12.50","currency":"EUR"}"#

    @Test func rfc9421PassesWithEachKindOfKey() async throws {
        try await Lab.run { lab in
            let keys = try [
                "rsa": lab.seal(), "p256": lab.seal(key: .ec(bits: 256)),
                "p384": lab.seal(key: .ec(bits: 384)),
                "ed": lab.seal(key: .ed25519),
            ]
            var signatures = Dictionary(
                uniqueKeysWithValues: keys.keys.map { ($0, "scheme: rfc9421, key_id: k, identity: \($0)") })
            signatures["mac"] = "scheme: rfc9421, key_id: k, secret: psp/key, nonce: true, expires_in: 5m"
            signatures["all"] = """
                scheme: rfc9421, key_id: k, identity: rsa, algorithm: rsa-v1_5-sha256, digest: sha-512, label: bank,
                    components: ["@method", "@authority", "@scheme", "@path", "@query", date, x-twice, content-digest]
                """
            let origin = try lab.origin()
            let gateway = try lab.gateway(
                secrets: ["psp/key": "shared secret\n"], identities: keys, origin.yaml(signing: signatures))
            let stale = [
                "Signature: old=:AA==:", "Signature-Input: old=()", "Content-Digest: sha-256=:AA==:",
                "Content-Type: application/json", "X-Twice: a", "X-Twice:  b ",
            ]
            var publicKeys = keys.mapValues(\.publicKeyPEM)
            publicKeys["all"] = publicKeys["rsa"]
            publicKeys["mac"] = "shared secret"
            var signed: [SignedRequest] = []
            for (name, key) in publicKeys {
                for (line, body) in [("POST /\(name)/pay?to=a%20b&n=1", payment), ("GET /\(name)", "")] {
                    let request = try gateway.send(line, fields: stale, body: body, to: origin)
                    #expect(request.body == body)
                    #expect(!request.fields.contains { $0.contains(":AA==:") || $0.contains("old=") })
                    signed.append(SignedRequest(request, by: "rfc9421", key: key))
                }
            }
            try lab.expectVerified(signed)
        }
    }

    @Test func cavageAndTheBerlinGroupsPresetPass() async throws {
        try await Lab.run { lab in
            let seal = try lab.seal()
            let origin = try lab.origin()
            let signatures = [
                "plain": "scheme: cavage, identity: seal, key_id: k",
                "mac": "scheme: cavage, secret: psp/key, key_id: k, header: Authorization",
                "berlin": "scheme: berlin-group, identity: seal",
                "odd": """
                scheme: berlin-group, identity: seal, key_id: "{serial_decimal}", algorithm: rsa-sha512, digest: sha-512,
                    digest_label: sha-512, components: (request-target) digest, optional_components: ["psu-*"],
                    certificate_header: Signature-Certificate
                """,
            ]
            let gateway = try lab.gateway(
                secrets: ["psp/key": "shared"], identities: ["seal": seal], origin.yaml(signing: signatures))
            func send(_ line: String, _ fields: [String] = [], body: String? = nil) throws -> Message {
                let stale = ["Digest: SHA-256=AA==", "TPP_Signature_Certificate: AA=="]
                return try gateway.send(line, fields: fields + stale, body: body ?? payment, to: origin)
            }
            let berlin = try send("POST /berlin", ["PSU-ID: ann", "X-Request-ID: mine", "Signature: stale"])
            #expect(berlin["Signature"]?.contains(#",CA=CN=Lab%20Root",algorithm="rsa-sha256""#) == true)
            #expect(berlin["Signature"]?.contains(#"headers="digest x-request-id date psu-id""#) == true)
            #expect(berlin["X-Request-ID"] == "mine")
            #expect(!berlin.fields.contains { $0.hasSuffix(": AA==") })

            // A field that `Connection` names does not leave, and so must not be signed.
            let empty = try send("GET /berlin", ["PSU-ID: ann", "Connection: PSU-ID"], body: "")
            #expect(empty["Digest"] == "SHA-256=47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=")
            #expect(UUID(uuidString: empty["X-Request-ID"] ?? "") != nil)

            let odd = try send("POST /odd?a=1", ["PSU-IP-Address: 192.0.2.1"])
            #expect(odd["Signature"]?.contains(#"headers="(request-target) digest psu-ip-address""#) == true)
            #expect(odd["Digest"]?.hasPrefix("sha-512=") == true)
            #expect(odd["Signature-Certificate"] == seal.certificate.der.base64)
            #expect(odd["Date"] != nil)

            let key = seal.publicKeyPEM
            try lab.expectVerified([
                SignedRequest(send("POST /plain/pay?a=%2f"), by: "cavage", key: key),
                SignedRequest(send("PUT /mac"), by: "cavage", key: "shared"),
                SignedRequest(berlin, by: "berlin-group", key: key, coversPath: false),
                SignedRequest(empty, by: "berlin-group", key: key, coversPath: false),
                SignedRequest(odd, by: "cavage", key: key),
            ])
        }
    }

    @Test func openBankingPassesInBothForms() async throws {
        try await Lab.run { lab in
            let seal = try lab.seal()
            let origin = try lab.origin(script: "body(); respond('ok')")
            let common = "scheme: uk-open-banking, identity: seal, key_id: KID, issuer: ORG/APP"
            let gateway = try lab.gateway(
                identities: ["seal": seal],
                origin.yaml(signing: ["new": common, "old": "\(common), b64: false"]))
            // Larger than anything else that the proxy may send to the agent.
            let file = String(repeating: "payment. ", count: 70_000)
            let requests = try [("new/a", payment), ("old/a", payment), ("new/file", file)].map {
                try gateway.send("POST /\($0)", fields: ["X-JWS-Signature: stale"], body: $1, to: origin)
            }
            try lab.expectVerified(
                requests.map {
                    SignedRequest($0, by: "uk-open-banking", key: seal.publicKeyPEM, coversPath: false)
                })
            let headers = try requests.map { request in
                let encoded = try #require(request["x-jws-signature"]).utf8.prefix { $0 != UInt8(ascii: ".") }
                return String(decoding: [UInt8](base64URL: encoded) ?? [], as: UTF8.self)
            }
            #expect(headers.map { $0.contains(#""b64":false"#) } == [false, true, false])
            #expect(
                headers[0].contains(#"/iss":"ORG/APP","http://openbanking.org.uk/tan":"openbanking.org.uk""#))

            let assertion = #"{"iss":"acme","sub":"acme","aud":"https://auth.test","exp":4000000000}"#
            let refusal = try gateway.call("POST /new/b", body: assertion)
            #expect(refusal.line == "HTTP/1.1 400 bad-request")
            #expect(refusal.body.contains("could pass for a client assertion"))
            #expect(try origin.requests().count == 3)
        }
    }

    @Test func sigV4ReplacesAnSDKsDummySignature() async throws {
        try await Lab.run { lab in
            // It answers `Expect`, as S3 does. If a TLS session ticket comes first, botocore takes that for the
            // start of the answer, and waits for the rest instead of sending its body.
            let origin = try lab.origin(
                script: #"if field('Expect'): send('HTTP/1.1 100 Continue\r\n\r\n')"#
                    + "\nbody(); respond('')")
            let common = "scheme: aws-sigv4, access_key_id: AKIAGATEWAY, secret: aws/key, region: eu-west-1"
            let signatures = [
                "api": "\(common), service: execute-api", "bucket": "\(common), service: s3",
                "stream": "\(common), service: s3, unsigned_payload: true",
            ]
            let gateway = try lab.gateway(
                secrets: ["aws/key": "real/secret"], origin.yaml(signing: signatures))
            let sdk = """
                import boto3, botocore.config
                config = botocore.config.Config(
                    proxies={"https": "http://127.0.0.1:\(gateway.port)"}, s3={"addressing_style": "path"})
                s3 = boto3.client("s3", "us-east-1", endpoint_url="https://a.test", verify="ca.pem", config=config,
                    aws_access_key_id="dummy", aws_secret_access_key="dummy", aws_session_token="dummy")
                s3.put_object(Bucket="bucket", Key="a b+c.txt", Body=b"content")
                s3.delete_object(Bucket="bucket", Key="a b+c.txt", VersionId="v 1/2")
                """
            let outcome = try lab.scratch.run(
                [Project.toolsPython.text, "-c", sdk],
                environment: ["AWS_EC2_METADATA_DISABLED": "true", "HOME": lab.scratch.path.text])
            try #require(outcome.status == 0, "\(outcome)")
            let fromSDK = try origin.requests()
            try #require(fromSDK.count == 2)
            #expect(!fromSDK.flatMap(\.fields).contains { $0.contains("dummy") })
            let fields = ["X-Spaced: a   b", "Authorization: stale"]
            let api = try gateway.send(
                "POST /api/a%20b?z=1&a=%2F&a1=", fields: fields, body: payment, to: origin)
            let streamed = try gateway.send("PUT /stream/x", body: payment, to: origin)
            #expect(streamed["X-Amz-Content-SHA256"] == "UNSIGNED-PAYLOAD")
            try lab.expectVerified(
                (fromSDK + [api, streamed]).map {
                    let isUnsigned = $0["X-Amz-Content-SHA256"]?.contains("UNSIGNED") == true
                    return SignedRequest($0, by: "aws-sigv4", key: "real/secret", coversBody: !isUnsigned)
                })
            #expect(try gateway.call("GET /api?X-Amz-Signature=1").line == "HTTP/1.1 400 bad-request")
            #expect(try origin.requests().count == 4)
        }
    }

    @Test func anHMACTemplatePassesAsAStandardWebhook() async throws {
        try await Lab.run { lab in
            let secret = "whsec_" + [UInt8].random(count: 24).base64
            let origin = try lab.origin()
            let signatures = [
                "hook": """
                scheme: hmac, secret: psp/key, secret_encoding: base64, message: "{id}.{timestamp}.{body}",
                    headers: {webhook-id: "{id}", webhook-timestamp: "{timestamp}", webhook-signature: "v1,{base64}"}
                """,
                "own": """
                scheme: hmac, secret: psp/key, hash: sha-512, headers: {X-Mac: "{hex}"},
                    message: "{{{method}}} {host} {path} {query} {header:X-Key} {body_sha256}\\n"
                """,
            ]
            let gateway = try lab.gateway(secrets: ["psp/key": secret], origin.yaml(signing: signatures))
            // The second body is too large to be hashed on the event loop.
            let hooks = try [payment, "\"\(String(repeating: "x", count: 100_000))\""].map {
                try gateway.send("POST /hook/\($0.count)", body: $0, to: origin)
            }
            try lab.expectVerified(
                hooks.map { SignedRequest($0, by: "standard-webhooks", key: secret, coversPath: false) })

            let own = try gateway.send("POST /own?a=1", fields: ["X-Key: k"], body: payment, to: origin)
            try lab.scratch.write("message", "{POST} a.test /own a=1 k \(Array(payment.utf8).sha256.hex)\n")
            let expected = try lab.scratch.shell("openssl dgst -sha512 -hmac '\(secret)' -r message")
            #expect(own["X-Mac"] == String(expected.prefix(128)))
            let lacking = try gateway.call("POST /own", body: payment)
            #expect(lacking.status == 400)
            #expect(lacking.body.contains("has no x-key header"))
            #expect(try origin.requests().count == 3)
        }
    }
}
