import Foundation
import PKI
import Support
import TestSupport
import Testing

/// Signatures among other credentials, and the keys that make them.
struct SigningKeyTests {
    private let berlin = ["seal": "scheme: berlin-group, identity: seal"]

    @Test func aSignatureComesLastAndIsMadeAfreshForAResendAndForATokenRequest() async throws {
        try await Lab.run { lab in
            let seal = try lab.seal()
            let auth = try lab.origin(
                .init(serving: lab.root.server("auth.test")),
                script: "import os; body(); respond('{\"access_token\":\"%s\"}' % os.urandom(8).hex())")
            let refusingOnce = """
                import os
                body()
                status = 200 if os.path.exists("refused") else 401
                os.makedirs("refused", exist_ok=True)
                respond("", status)
                """
            let api = try lab.origin(script: refusingOnce)
            func yaml(client: String = "", authRule: String = "") -> String {
                """
                credentials:
                  bank: {type: oauth2, \(Authlib.basicClient), \(client)}
                  token-seal: {type: signature, scheme: berlin-group, identity: seal}
                  seal:
                    {type: signature, scheme: cavage, identity: seal, key_id: k,
                     components: (request-target) digest x-request-id authorization x-bank}
                hosts:
                  a.test: {connect_to: \(api.address), credential: [seal, bank], headers: {X-Bank: ours}}
                  auth.test: {connect_to: \(auth.address), \(authRule)}
                """
            }
            let gateway = try lab.gateway(
                secrets: ["bank/client": "secret"], identities: ["seal": seal],
                yaml(client: "sign_with: token-seal"))
            // More than is kept of a body that streams.
            let body = String(repeating: "x", count: 600_000)
            let fields = ["x-idempotency-key: 1", "X-Bank: theirs"]
            #expect(try gateway.call("POST /pay", fields: fields, body: body).status == 200)
            let attempts = try api.requests()
            try #require(attempts.count == 2)
            #expect(attempts[0]["Authorization"] != attempts[1]["Authorization"])
            #expect(attempts[0]["X-Request-ID"] != attempts[1]["X-Request-ID"])
            #expect(attempts.map { $0["X-Bank"] } == ["ours", "ours"])

            #expect(try gateway.reload(yaml(authRule: "credential: token-seal")))
            #expect(try gateway.call("GET /accounts").status == 200)
            let tokenRequests = try auth.requests()
            #expect(tokenRequests.count == 3)
            try lab.expectVerified(
                attempts.map { SignedRequest($0, by: "cavage", key: seal.publicKeyPEM) }
                    + tokenRequests.map { SignedRequest($0, by: "berlin-group", key: "", coversPath: false) })
        }
    }

    /// The request holds a connection while it is signed again, and the origin may close that one.
    @Test(arguments: [false, true])
    func aRequestThatWaitsUnderItsRulesLimitsIsSignedAgainAsItLeaves(originCloses: Bool) async throws {
        try await Lab.run { lab in
            let seal = try lab.seal(key: .ec(bits: 256))
            let script = """
                body()
                if "slow" in target: note("slow"); wait("go")
                respond("ok")
                if "slow" in target and \(originCloses ? "True" : "False"):
                    wait("close"); send("HTTP/1.1 408 Idle\\r\\n\\r\\n"); close()
                """
            let origin = try lab.origin(script: script)
            let signature =
                "scheme: rfc9421, identity: seal, key_id: k, components: '@path date content-digest'"
            let limits = "limits: {max_connections: 1, max_wait: 1m}, requests"
            let gateway = try lab.gateway(
                identities: ["seal": seal],
                origin.yaml(signing: ["seal": signature]).replacing("requests", with: limits))
            let first = try gateway.begin("GET /seal/slow")
            try origin.note("slow")
            let waiting = try gateway.begin("POST /seal/pay", body: "pay")
            try waitUntil("the second request's first signature") {
                try lab.scratch.read("state/keychain/key-use.log").ranges(of: "RFC 9421 request").count == 2
            }
            sleep(2)
            let released = Timestamp.now.seconds
            let agent = try #require(gateway.log("serving").first?["agent_pid"] as? pid_t)
            try suspend(agent)
            defer { kill(agent, SIGCONT) }
            try origin.release("go")
            #expect(try first.response().body == "ok")
            if originCloses {
                try origin.release("close")
                try waitUntil("the origin to close") { try !origin.connections().contains(where: \.isOpen) }
            }
            kill(agent, SIGCONT)
            #expect(try waiting.response().body == "ok")

            let sent = try #require(origin.requests().first { $0.body == "pay" })
            let created = try #require(sent["Signature-Input"]?.firstMatch(of: /created=(\d+)/)?.1)
            #expect(try #require(Int(created)) >= released)
            #expect(try sent["Date"] != origin.requests().first?["Date"])
            try lab.expectVerified([SignedRequest(sent, by: "rfc9421", key: seal.publicKeyPEM)])
        }
    }

    @Test func nothingUnsignedLeavesAndAnImpostorGetsNoSignature() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(origin.yaml(signing: berlin))
            try gateway.expectUnavailable(gateway.call("POST /seal", body: "pay"), "seal")

            try gateway.importIdentity("seal", lab.seal(key: .ec(bits: 384)))
            let words = "its EC 384 key cannot sign with rsa-sha256"
            try waitUntil("the new key to be refused") { try gateway.call("GET /seal").body.contains(words) }
            #expect(try lab.command("check").description.contains(words))

            try gateway.importIdentity("seal", lab.seal())
            let pins =
                "pins: {ca: [\"\(try Issued.root("Stranger").certificate.pin)\"], enforce: false}, requests"
            #expect(try gateway.reload(origin.yaml(signing: berlin).replacing("requests", with: pins)))
            try waitUntil("the signature to be withheld") {
                try gateway.call("GET /seal").body.contains("report-only pins")
            }
            try gateway.stop()
            #expect(try origin.sawNothing())
        }
    }

    @Test func theCertificateAndTheKeyIDFollowTheKeyThroughRenewals() async throws {
        try await Lab.run { lab in
            let seals = try (0..<3).map { _ in try lab.seal() }
            let origin = try lab.origin()
            let assigned = "{\"\(seals[0].certificate.pin)\": first, \"\(seals[1].certificate.pin)\": second}"
            var signatures = berlin
            signatures["kid"] = "scheme: cavage, identity: seal, key_id: \(assigned)"
            let gateway = try lab.gateway(identities: ["seal": seals[0]], origin.yaml(signing: signatures))
            #expect(
                try gateway.send("GET /kid/0", to: origin)["Signature"]?.hasPrefix("keyId=\"first\"") == true)
            var seen: [Message] = []
            func renew(to seal: Issued) throws {
                try gateway.importIdentity("seal", seal)
                try waitUntil("the new certificate") {
                    let request = try gateway.send("GET /seal/\(seen.count)", to: origin)
                    seen.append(request)
                    usleep(100_000)
                    return request["TPP-Signature-Certificate"] == seal.certificate.der.base64
                }
            }
            try renew(to: seals[1])
            #expect(
                try gateway.send("GET /kid/1", to: origin)["Signature"]?.hasPrefix("keyId=\"second\"") == true
            )
            try renew(to: seals[2])
            try gateway.expectUnavailable(gateway.call("GET /kid/2"), "`key_id` has no entry for its key")
            try lab.expectVerified(
                seen.map { SignedRequest($0, by: "berlin-group", key: "", coversPath: false) })
        }
    }

    @Test(.needs(.softHSM)) func aKeyInATokenSignsACrowdOfRequests() async throws {
        try await Lab.run { lab in
            let environment = try lab.makeToken()
            let origin = try lab.origin()
            let gateway = try lab.idleGateway()
            let uri = "pkcs11:token=bank?module-path=\(Lab.softHSM ?? "")"
            try lab.succeed("identity generate seal --type rsa2048 --token \(uri) --pin-file pin")
            try lab.certify("seal", subject: "CN=seal")
            let signatures = ["uk": "scheme: uk-open-banking, identity: seal, key_id: k, issuer: ORG/APP"]
            try gateway.configure(
                origin.yaml(signing: signatures, "keychain: {token_paths: [tokens, softhsm2.conf]}"))
            try gateway.start(environment: environment)
            let wires = try (0..<24).map { try gateway.begin("POST /uk", body: "payment \($0)") }
            #expect(try wires.map { try $0.response().body } == (0..<24).map { "payment \($0)" })
            let key = try lab.scratch.shell("openssl x509 -in issued.crt -pubkey -noout")
            try lab.expectVerified(
                origin.requests().map {
                    SignedRequest($0, by: "uk-open-banking", key: key, coversPath: false)
                })
            let uses = try lab.scratch.read("state/keychain/key-use.log")
            #expect(uses.contains(#""name":"seal","by":"proxy","purpose":"Open Banking request""#))
        }
    }

    @Test func theSignCommandShowsWhatTheGatewaySends() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.idleGateway()
            try lab.scratch.shell(
                """
                openssl req -x509 -newkey rsa:2048 -noenc -keyout s.key -out s.crt -set_serial 0x09FA1 -utf8 \
                    -subj '/C=DE/O=Bär, "Inc"/organizationIdentifier=NTR-1/CN=Seal CA' 2>&1
                """)
            try lab.succeed("identity import seal s.crt s.key")
            try gateway.configure(
                origin.yaml(signing: berlin).replacing("requests", with: "headers: {PSU-ID: ann}, requests"))
            try lab.scratch.write("body", "pay\n")
            let sample = [
                "sign", "seal", "https://a.test/seal", "--body", "body", "--header", "X-Request-ID: 1",
                "--time",
                "2015-08-30T12:36:00Z",
            ]
            let shown = try gateway.succeed(sample)
            let date = "Sun, 30 Aug 2015 12:36:00 GMT"
            let digest = "SHA-256=" + Array("pay\n".utf8).sha256.base64
            #expect(
                shown.contains("bytes)\ndigest: \(digest)\nx-request-id: 1\ndate: \(date)\npsu-id: ann\n"))
            let issuer = #"CN=Seal%20CA,2.5.4.97=#0c054e54522d31,O=B%C3%A4r\,%20\%22Inc\%22,C=DE"#
            #expect(shown.contains("Signature: keyId=\"SN=9fa1,CA=\(issuer)\","), "\(shown)")

            try gateway.start()
            let sent = try gateway.send(
                "POST /seal", fields: ["X-Request-ID: 1", "Date: \(date)"], body: "pay\n", to: origin)
            let report = try Document(parsing: gateway.succeed(sample + ["--json"]))
            #expect(report["fields"]["Signature"].text == sent["Signature"])

            #expect(try lab.command("sign seal https://a.test/seal").errors == "")
            #expect(try lab.command("sign seal https://a.test/other").errors.contains("do not give \"seal\""))

            let explained = try gateway.succeed(["explain", "a.test", "--path", "/seal"])
            #expect(explained.contains("seal signs by berlin-group, with the identity seal"))
            for mistake in [["--header", "A: b\r\nC: d"], ["--header", "no colon"], ["--time", "noon"]] {
                let outcome = try lab.scratch.run(
                    [Project.binary.text, "sign", "seal", "https://a.test/"] + mistake)
                #expect(outcome.status == 2, "\(outcome)")
            }
        }
    }

    @Test func auditAndTheConsoleKnowOfSignatures() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let admin = try lab.reservePort()
            let yaml = origin.yaml(signing: berlin, "admin: 127.0.0.1:\(admin)")
            let gateway = try lab.gateway(identities: ["seal": lab.seal(key: .ec(bits: 256))], yaml)
            func audited() throws -> String? {
                try Document(parsing: lab.command("audit --json").output)["checks"].items
                    .first { $0["id"].text == "separate-seals" }?["status"].text
            }
            #expect(try audited() == "pass")
            let hosts = try Wire(port: admin).get("/api/v1/hosts", host: "127.0.0.1:\(admin)").body
            #expect(
                hosts.contains(
                    #""signatures":[{"credential":"seal","scheme":"berlin-group","identity":"seal"}]"#))

            // One key may have both uses, if the configuration says so.
            let mutual = try lab.origin(.init(serving: lab.root.server("a.test"), clientsFrom: lab.root))
            let both = mutual.yaml(signing: berlin, "admin: 127.0.0.1:\(admin)")
            #expect(try gateway.reload(both.replacing("requests", with: "identity: seal, requests")))
            #expect(try gateway.send("GET /seal", to: mutual)["Signature"]?.contains("ecdsa-sha256") == true)
            #expect(try audited() == "fail")
        }
    }
}
