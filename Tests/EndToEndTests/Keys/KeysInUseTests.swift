import Foundation
import PKI
import Support
import TestSupport
import Testing

/// What the keychain holds, as an origin sees it through a running gateway.
@Suite struct KeysInUseTests {
    @Test func aServerOnlyCertificateIsPresentedAfterAWarning() async throws {
        try await Lab.run { lab in
            let nginx = try lab.nginx(
                serving: try lab.root.server("a.test"),
                "ssl_verify_client optional_no_ca; ssl_verify_depth 0;")
            let gateway = try lab.idleGateway()
            try lab.scratch.shell(
                "openssl req -x509 -newkey ec -pkeyopt group:P-256 -nodes -subj /CN=odd -addext extendedKeyUsage=serverAuth -keyout odd.key -out odd.crt 2>&1"
            )
            let outcome = try lab.command("identity import bank odd.key odd.crt")
            #expect(outcome.status == 0)
            #expect(outcome.errors.contains("warning:"))
            #expect(outcome.errors.contains("clientAuth"))
            try gateway.configure("hosts: {a.test: {connect_to: \(nginx.address), identity: bank}}")
            try gateway.start()
            try gateway.curl("https://a.test/")
            #expect(try nginx.requests().map(\.client) == ["CN=odd"])
        }
    }

    /// The new key never exists outside the keychain.
    @Test func aRenewalTakesOverWithoutAFailedRequest() async throws {
        try await Lab.run { lab in
            let nginx = try lab.nginx(serving: try lab.root.server("a.test"), clientsFrom: lab.root)
            let gateway = try lab.gateway(
                identities: ["bank": try lab.root.issue("old", as: .client)],
                "hosts: {a.test: {connect_to: \(nginx.address), identity: bank}}")
            try lab.succeed("identity generate bank")
            #expect(try lab.command("identity generate bank").status == 1)
            #expect(try gateway.curl("https://a.test/").output == "hello CN=old")
            try lab.certify("bank", subject: "CN=new,O=Acme")
            try waitUntil("the new identity") {
                let answer = try gateway.curl("https://a.test/").output
                try #require(["hello CN=old", "hello CN=new,O=Acme"].contains(answer))
                return answer != "hello CN=old"
            }
            #expect(try lab.command("keychain get bank --class identity --json").codes == [1, -25316])
            #expect(try lab.scratch.read("state/keychain/key-use.log").contains("TLS handshake"))
        }
    }

    @Test func callersKeepWorkingThroughARotationOfTheCA() async throws {
        try await Lab.run { lab in
            let nginx = try lab.nginx(serving: try lab.root.server("a.test"))
            let gateway = try lab.gateway("hosts: {a.test: {connect_to: \(nginx.address)}}")
            try lab.scratch.shell("cp ca.pem old.pem")
            #expect(try lab.command("ca activate").status == 1)
            try lab.succeed("ca rotate")
            #expect(try lab.command("ca rotate").status == 1)
            try lab.scratch.shell("cp ca.pem both.pem")
            for anchors in ["old.pem", "both.pem"] {
                #expect(try gateway.curl("https://a.test/", trusting: anchors).status == 0)
            }
            try lab.succeed("ca activate")
            try waitUntil("the new CA") {
                try #require(try gateway.curl("https://a.test/", trusting: "both.pem").status == 0)
                return try gateway.curl("https://a.test/", trusting: "old.pem").status != 0
            }
            try lab.succeed("ca retire")
            #expect(try !lab.scratch.read("ca.pem").contains(lab.scratch.read("old.pem")))
            #expect(try gateway.curl("https://a.test/").status == 0)
        }
    }

    @Test func aLockedIdentityIsUnavailableAndARekeyInterruptsNothing() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                Origin.TLS(serving: try lab.root.server("a.test"), clientsFrom: lab.root))
            let gateway = try lab.gateway(
                identities: ["bank": try lab.root.issue("payments", as: .client)],
                "hosts: {a.test: {connect_to: \(origin.address), identity: bank}}")
            try lab.succeed("keychain update bank --class identity --protection when-unlocked")
            try lab.succeed("keychain lock")
            try gateway.expectRefusal(try gateway.connect(), 503, .identityUnavailable)
            #expect(try origin.sawNothing())
            try lab.succeed("keychain rekey")
            try lab.succeed("keychain unlock")
            try waitUntil("the identity") { try gateway.connect().status == 200 }
            #expect(try gateway.tunnel().get("/").status == 200)
        }
    }
}
