import Foundation
import PKI
import Support
import TestSupport
import Testing

struct WatchedFileTests {
    private static let declared = "identities: {payments: {certificate: tls/tls.crt, key: tls/tls.key}}\n"
    private static let isUp = "watched_file_up{kind=\"identity\",name=\"payments\"}"

    /// Delivers an identity as the kubelet does: in a new folder, to which one link is then swapped.
    private func mount(_ name: String, in lab: Lab) throws {
        try lab.write(lab.root.issue(name, as: .client), as: "tls/..\(name)/tls")
        try lab.scratch.shell(
            """
            cd tls; ln -s ..\(name) ..next; mv -T ..next ..data
            [ -L tls.crt ] || { ln -s ..data/tls.crt .; ln -s ..data/tls.key .; }
            """)
    }

    @Test func aMountedSecretIsFollowedAndARollbackOutlastsARestart() async throws {
        try await Lab.run { lab in
            try mount("first", in: lab)
            let gateway = try lab.gateway(Self.declared + lab.bank().paymentsRule)
            #expect(try gateway.curl("https://a.test/").output == "hello CN=first")
            #expect(!gateway.logText.contains("can still open"))
            let load = try Load(on: gateway, reconnecting: true)
            try mount("second", in: lab)
            try gateway.waitForAnswer("hello CN=second")
            #expect(try Set(load.stop().keys) == ["connected", "200 OK"])
            #expect(try lab.show()["trail"][1]["source"].text == "file tls/tls.crt")

            try lab.succeed("identity rollback payments")
            try gateway.stop()
            try gateway.start()
            #expect(try gateway.curl("https://a.test/").output == "hello CN=first")
            #expect(try lab.trail().count == 3)

            try lab.succeed("identity remove payments")
            try gateway.waitForAnswer("hello CN=second")
        }
    }

    @Test func aBadOrHalfDeliveredFileLeavesTheLastGoodVersionServing() async throws {
        try await Lab.run { lab in
            let admin = try lab.admin()
            try lab.write(lab.root.issue("good", as: .client), as: "tls/tls")
            let gateway = try lab.gateway(Self.declared + lab.bank().paymentsRule + admin.setting)
            func expectReport(_ words: String) throws {
                try waitUntil("the console to say \(words)") {
                    try admin.api("status")["problems"].items.contains { "\($0["message"])".contains(words) }
                }
                #expect(try admin.metric(Self.isUp) == 0)
                #expect(try gateway.curl("https://a.test/").output == "hello CN=good")
            }
            try lab.scratch.shell("rm tls/tls.key")
            try expectReport("no such file")
            #expect(try lab.command("check").errors.contains("follows tls/tls.key, which does not exist"))
            try lab.write(lab.root.server("payments.test"), as: "tls/tls")
            try expectReport("clientAuth")
            let expired = (Timestamp.now - .days(9))...(.now - .days(1))
            try lab.write(lab.root.issue("expired", as: .client, validity: expired), as: "tls/tls")
            try expectReport("expired at")

            let new = try lab.root.issue("new", as: .client)
            try lab.scratch.write("tls/tls.crt", "\u{FEFF}" + new.chainPEM.replacing("\n", with: "\r\n"))
            try expectReport("belongs to none")
            try lab.scratch.write("tls/tls.key", new.keyPEM)
            try gateway.waitForAnswer("hello CN=new")
            try admin.waitFor(Self.isUp, toBe: 1)
            #expect(gateway.log("file-failed").count >= 4)
        }
    }

    @Test func aSecretFollowsItsFileFromTheReloadThatDeclaresIt() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let rules = """
                credentials: {psp: {type: header, header: X-Key, secret: psp/client-secret}}
                hosts: {a.test: {connect_to: \(origin.address), credential: psp}}

                """
            let gateway = try lab.gateway(rules)
            try lab.scratch.write("psp", "first-key\n")
            try gateway.configure(rules + "secrets: {psp/client-secret: {file: psp}}")
            #expect(try !lab.command("check").errors.contains("has no item"))
            #expect(try lab.command("doctor").output.contains(/ok +secrets-in-config/))
            func waitForKey(_ key: String) throws {
                try waitUntil("the origin to get \(key)") {
                    try gateway.curl("https://a.test/")
                    return try origin.requests().last?["X-Key"] == key
                }
            }
            try waitForKey("first-key")
            try lab.scratch.write("psp", "\n")
            try gateway.waitForLog("file-failed")
            #expect(try lab.succeed("keychain get psp/client-secret") == "first-key\n")
            try lab.scratch.write("psp", "second-key\r\n")
            try waitForKey("second-key")
            #expect(!gateway.logText.contains("first-key"))

            try lab.succeed("keychain delete psp/client-secret")
            try gateway.waitForLog("file-taken", count: 3)
            #expect(try lab.succeed("keychain get psp/client-secret") == "second-key\r\n")
        }
    }

    /// As the package's two units run them.
    @Test(.needs(.root)) func aGatewayOfAnotherUserKeepsFreshOnlyWhatTheAgentNames() async throws {
        try await Lab.run { lab in
            let gateway = try lab.idleGateway()
            try gateway.importIdentity("payments", lab.dueIdentity())
            try lab.writeIssuer()
            let common = """
                keychain: {agent_socket: agent.sock, access_groups: {gateway: ["60002"]}}
                identities: {payments: {renew: {command: ./issue}}}
                \(try lab.bank().paymentsRule)
                """
            try gateway.configure(common + "secrets: {a/named: {file: root.pem}}")
            _ = try lab.startAgent()
            try gateway.configure(
                common + "state: own\nsecrets: {a/named: {file: root.pem}, a/other: {file: root.pem}}")
            try lab.scratch.shell(
                """
                ln \(Project.binary) pingate 2>/dev/null || cp \(Project.binary) pingate
                mkdir own; touch asked; chown 60002 own asked; chmod 755 .; chmod 644 pingate.yaml hosts root.*
                """)
            let serve = lab.keep(
                try Subprocess(
                    ["setpriv", "--reuid=60002", "--regid=60002", "--clear-groups", "./pingate", "serve"],
                    in: lab.scratch.path))
            try serve.waitWhileRunning(for: "a renewal") {
                serve.errors.contains("identity-renewed") && serve.errors.contains("\"serving\"")
            }
            try gateway.waitForCurrentVersion(in: lab)
            #expect(try lab.show()["trail"][1]["user"].text == "uid 60002")
            #expect(try lab.command("keychain get a/named").status == 0)
            #expect(try lab.command("keychain get a/other").status == 1)
            #expect(serve.errors.contains("pingate agent reload"))
        }
    }
}
