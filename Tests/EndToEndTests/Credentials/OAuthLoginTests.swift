import Foundation
import Support
import TestSupport
import Testing

struct OAuthLoginTests {
    private static let client =
        "issuer: \"https://auth.test\", client_id: none, grant: authorization_code, scopes: [openid, payments]"

    /// Runs `pingate login`, with a browser that follows the redirect as `tamper` leaves it.
    @discardableResult
    private func logIn(to bank: Authlib, in lab: Lab, tamper: (String) -> String = { $0 }) throws -> Outcome {
        let login = try Subprocess([Project.binary.text, "login", "bank", "--json"], in: lab.scratch.path)
        let address = /(https:\S+authorize\S+)\n/
        try login.waitWhileRunning(for: "the address") { login.errors.contains(address) }
        let redirect = try tamper(bank.authorize(#require(login.errors.firstMatch(of: address)).1))
        let (_, port, target) = try #require(redirect.wholeMatch(of: /http:\/\/127.0.0.1:(\d+)(.*)/)).output
        let number = try #require(UInt16(port))
        #expect(try Wire(port: number).get("/favicon.ico").status == 404)
        #expect(try Wire(port: number).get(String(target)).status == 200)
        return try login.wait()
    }

    private func loggedIn(in lab: Lab) throws -> (Authlib, Gateway) {
        let bank = try Authlib(in: lab)
        let gateway = try lab.gateway(bank.yaml(Self.client))
        #expect(try logIn(to: bank, in: lab).object["subject"] as? String == "ann")
        #expect(try gateway.call { $0.status == 200 }.body == "token 1")
        return (bank, gateway)
    }

    private func kill(_ gateway: Gateway) throws {
        let process = try #require(gateway.process)
        Glibc.kill(-process.id, SIGKILL)
        try process.wait()
    }

    @Test func aLoginServesRefreshesStaysHereAndIsRevoked() async throws {
        try await Lab.run { lab in
            let (bank, gateway) = try loggedIn(in: lab)
            for number in 2...3 {
                try bank.revokeAccessTokens()
                #expect(try gateway.call().body == "token \(number)")
            }
            try lab.scratch.write("password", "correct horse battery")
            let export = try lab.command("keychain export backup --password-file password")
            #expect(export.status == 0, "\(export)")
            #expect(export.errors.contains("\"pingate.login/bank\" is not exportable"), "\(export)")

            try bank.set(["failing": "/revoke"])
            let failed = try lab.command("logout bank")
            let issued = try #require(bank.events("/token").last).issued
            #expect(failed.status == 1)
            #expect(failed.errors.contains("stocktaking"))
            #expect(!failed.errors.contains(issued[1]))
            try bank.set(["failing": ""])
            #expect(try lab.command("logout bank --json").object["revoked"] as? Bool == true)
            #expect(
                try Set(bank.events("/revoke").filter { $0.status == 200 }.map { $0.form["token"] })
                    == Set(issued))
            let refusal = try gateway.call { $0.status != 200 }
            try gateway.expectUnavailable(refusal, "nobody is logged in")
            #expect(refusal.body.contains("pingate login bank"))
            #expect(try lab.command("logout bank").status == 1)
            #expect(try !lab.succeed("keychain list").contains("pingate.login"))
            try bank.expectNoLeak(from: gateway, in: lab)
        }
    }

    @Test func aLoginIsPushedOnlyWhereTheServerOrTheProfileRequiresIt() async throws {
        try await Lab.run { lab in
            let signer = try lab.root.issue("signer", as: .client, key: .rsa(bits: 2048))
            let bank = try Authlib(
                in: lab, ["publicKey": signer.publicKeyPEM, "audience": "https://auth.test"])
            let gateway = try lab.idleGateway()
            try gateway.importIdentity("signer", signer)
            try gateway.configure(bank.yaml(Self.client))
            #expect(try logIn(to: bank, in: lab).status == 0)
            #expect(try bank.events("/par").isEmpty)

            let fapi = Self.client.replacing(
                "none", with: "private_key_jwt, profile: fapi2, signing_identity: signer")
            for (client, isRequired) in [(Self.client, true), (fapi, false)] {
                try bank.set(["requiresPush": isRequired])
                try gateway.configure(bank.yaml(client))
                let outcome = try logIn(to: bank, in: lab)
                #expect(outcome.status == 0, "\(outcome)")
                #expect(
                    outcome.errors.contains(/authorize\?client_id=\w+&request_uri=[^&\s]+\n/), "\(outcome)")
                #expect(try bank.events("/par").last?.form["code_challenge_method"] == "S256")
            }
            #expect(try bank.events("/par").map(\.algorithm) == [nil, "PS256"])
        }
    }

    @Test func aWrongStateIssuerOrIDTokenEndsTheLogin() async throws {
        try await Lab.run { lab in
            let bank = try Authlib(in: lab)
            try lab.idleGateway().configure(bank.yaml(Self.client))
            func expectFailure(_ words: String, tamper: (String) -> String = { $0 }) throws {
                let outcome = try logIn(to: bank, in: lab, tamper: tamper)
                #expect(outcome.status == 1, "\(outcome)")
                #expect(outcome.errors.contains(words), "\(outcome)")
            }
            try expectFailure("wrong state") { $0.replacing("state=", with: "state=x") }
            try expectFailure("from the issuer") { $0.replacing("auth.test", with: "evil.test") }
            try expectFailure("from the issuer") { $0.replacing("iss=", with: "other=") }
            try bank.set(["consent": "deny"])
            try expectFailure("access_denied")
            #expect(try bank.events("/token").isEmpty)
            try bank.set(["consent": "grant", "idTokenIssuer": "https://evil.test"])
            try expectFailure("the ID token is from")
            #expect(try !lab.succeed("keychain list").contains("pingate.login"))
            #expect(try lab.command("check").errors.contains("pingate login bank"))
            #expect(try lab.command("login bnak").errors.contains("did you mean \"bank\""))
        }
    }

    @Test func theDeviceFlowWaitsForConsentAndItsLoginHasAMaximumAge() async throws {
        try await Lab.run { lab in
            let bank = try Authlib(in: lab, ["consent": "pending"])
            let client =
                "\(Authlib.basicClient), grant: device_code, device_url: \"https://auth.test/device\""
            let gateway = try lab.gateway(
                secrets: ["bank/client": Authlib.secret], bank.yaml("\(client), max_login_age: 1h"))
            let login = try Subprocess([Project.binary.text, "login", "bank"], in: lab.scratch.path)
            try login.waitWhileRunning(for: "a poll") { try bank.events("/token").first?.status == 400 }
            try bank.set(["consent": "grant"])
            let outcome = try login.wait()
            #expect(outcome.errors.contains("https://auth.test/activate"))
            #expect(outcome.errors.contains(/code is \w{4}-\w{4}/))
            #expect(outcome.output.hasPrefix("logged in to bank, until "), "\(outcome)")
            try gateway.call { $0.body == "token 1" }

            try gateway.reload(bank.yaml("\(client), max_login_age: 1ms"))
            try gateway.expectUnavailable(gateway.call(), "maximum age")
            try gateway.reload(bank.yaml(client.replacing("auth.test", with: "mtls.test")))
            try gateway.expectUnavailable(gateway.call(), "another client or server")
            #expect(try lab.succeed("logout bank").contains("not revoked"))
            #expect(try !bank.events().contains { $0.host == "mtls.test" })
        }
    }

    @Test func theBrowserComesBackToTheConfiguredAddress() async throws {
        try await Lab.run { lab in
            let bank = try Authlib(in: lab)
            let address = "http://127.0.0.1:\(try lab.reservePort())/back"
            try lab.idleGateway().configure(bank.yaml("\(Self.client), redirect_url: \"\(address)\""))
            #expect(try logIn(to: bank, in: lab).status == 0)
            #expect(try bank.events("/token").map { $0.form["redirect_uri"] } == [address])
        }
    }

    @Test func optionsChooseTheDeviceFlowAndAnIdentityAtAPlainOAuthServerThatIsBusy() async throws {
        try await Lab.run { lab in
            let bank = try Authlib(
                in: lab, ["consent": "pending", "slowDowns": 1, "metadata": "oauth-authorization-server"])
            let gateway = try lab.idleGateway()
            for (name, issued) in try lab.clients("a", "b") { try gateway.importIdentity(name, issued) }
            try gateway.configure(
                bank.yaml(Self.client.replacing("openid, ", with: ""), api: "identity: {one: a, two: b}")
                    + "\ncallers: {one: {networks: 127.0.0.1}, two: {networks: 127.0.0.2}}")
            let login = try Subprocess(
                [Project.binary.text, "login", "bank", "--device", "--identity", "b"], in: lab.scratch.path)
            try login.waitWhileRunning(for: "a poll") {
                try bank.events("/token").first?.error == "slow_down"
            }
            try bank.set(["consent": "grant"])
            #expect(try login.wait().status == 0)
            #expect(try Set((bank.events("/device") + bank.events("/token")).map(\.client)) == ["CN=b"])
        }
    }

    @Test func twoIdentitiesTakeTurnsWithARefreshTokenFromElsewhere() async throws {
        try await Lab.run { lab in
            let (bank, gateway) = try loggedIn(in: lab)
            let elsewhere = try #require(bank.events("/token").last).issued[1]
            for (name, issued) in try lab.clients("a", "b") { try gateway.importIdentity(name, issued) }
            try lab.succeed("logout bank --no-revoke")
            try gateway.reload(
                bank.yaml(
                    "\(Authlib.tokenURL), client_id: none, grant: refresh_token",
                    api: "identity: {one: a, two: b}")
                    + "\ncallers: {one: {networks: 127.0.0.1}, two: {networks: 127.0.0.2}}")
            try lab.succeed("login bank --token-file -", input: elsewhere + "\r\n")
            #expect(try gateway.call { $0.status == 200 }.body == "token 2")

            try bank.revokeAccessTokens()
            try bank.set(["held": "/token"])
            let wires = try ["127.0.0.1", "127.0.0.2"].map { try gateway.begin(from: $0) }
            try bank.waitForEvents("/api", count: 3)
            try bank.waitForEvents("/token", count: 3)
            try bank.set(["held": ""])
            #expect(try Set(wires.map { try $0.response().body }) == ["token 3", "token 4"])
            let spent = try bank.events("/token").compactMap { $0.form["refresh_token"] }
            #expect(spent.count == 3)
            #expect(Set(spent).count == 3)
        }
    }

    @Test func aNewRefreshTokenOutlastsTheKeyAgentAndAShutdown() async throws {
        try await Lab.run { lab in
            let (bank, gateway) = try loggedIn(in: lab)
            let supervisor = try #require(gateway.process)
            try bank.revokeAccessTokens()
            try bank.set(["held": "/token"])
            let waiting = try gateway.begin()
            try bank.waitForEvents("/token", count: 2)
            // A stopped supervisor starts no new agent.
            try suspend(supervisor.id)
            Glibc.kill(try #require(gateway.log("serving").first?["agent_pid"] as? pid_t), SIGKILL)
            try bank.set(["held": ""])
            #expect(try waiting.response().body.contains("not stored yet"))
            #expect(try bank.events("/api").count == 2)
            supervisor.send(signal: SIGCONT)
            try waitUntil("the new agent") { (try? gateway.call())?.body == "token 2" }

            try bank.revokeAccessTokens()
            try bank.set(["held": "/token"])
            let impatient = try Subprocess(
                [
                    "curl", "--disable", "--http2", "--proxy", "127.0.0.1:\(gateway.port)", "--cacert",
                    "ca.pem", "https://a.test/api",
                ], in: lab.scratch.path, environment: Lab.peerEnvironment)
            try bank.waitForEvents("/token", count: 3)
            impatient.send(signal: SIGKILL)
            try impatient.wait()
            supervisor.send(signal: SIGTERM)
            try waitUntil("the listener to close") { (try? gateway.wire()) == nil }
            try bank.set(["held": ""])
            try supervisor.wait()
            try gateway.start()
            #expect(try gateway.call().body == "token 3")
            #expect(try bank.events("/token").count == 3)
        }
    }

    @Test func aKillDuringARefreshOrRightAfterItLeavesAUsableKeychain() async throws {
        try await Lab.run { lab in
            let (bank, gateway) = try loggedIn(in: lab)
            try bank.revokeAccessTokens()
            try bank.set(["held": "/token"])
            let waiting = try gateway.begin()
            try bank.waitForEvents("/token", count: 2)
            try kill(gateway)
            try bank.set(["held": "", "failing": "/token"])
            try waitUntil("the dead request to end") { try bank.events("/token").last?.status == 503 }
            try lab.succeed("keychain verify")

            // The next kill comes when the new token is first used: at the replay of this request.
            try bank.set(["held": "/token", "failing": ""])
            try gateway.start()
            let replayed = try gateway.begin()
            try bank.waitForEvents("/token", count: 3)
            try bank.set(["held": "/api"])
            try bank.waitForEvents("/api", count: 4)
            try kill(gateway)
            withExtendedLifetime((waiting, replayed)) {}

            try bank.set(["held": ""])
            try gateway.start()
            #expect(try gateway.call().body == "token 2")
            try bank.revokeAccessTokens()
            #expect(try gateway.call().body == "token 3")
            try lab.succeed("keychain verify")
        }
    }
}
