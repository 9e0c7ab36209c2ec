import Foundation
import PKI
import Support
import TestSupport
import Testing

struct CommandRenewalTests {
    private static let declared = "identities: {payments: {renew: {command: [./issue]}}}\n"
    private static let failures = "identity_renewal_failures{identity=\"payments\"}"
    /// Holds the command until the file `go` appears, or the lab's folder goes.
    private static let gate = "while [ ! -e go ] && [ -e issue ]; do sleep 0.05; done; [ -e go ] || exit 1"

    @Test func aFailureIsShownEverywhereAndIsRetriedWithTheSameKey() async throws {
        try await Lab.run { lab in
            let admin = try lab.admin()
            try lab.writeIssuer(
                after: "[ -e go ] || { cat >failed.csr; printf 'portal \\033[31mclosed\\n' >&2; exit 3; }")
            let gateway = try lab.gateway(
                identities: ["payments": lab.dueIdentity()],
                Self.declared + lab.bank().paymentsRule + admin.setting)
            let old = try lab.show()
            try waitUntil("a failure") { try admin.metric(Self.failures) ?? 0 > 0 }
            let problem = "\(try admin.api("status")["problems"][0]["message"])"
            #expect(problem.contains("status 3: portal"))
            #expect(!problem.contains("\u{1B}"))
            #expect(try lab.command("identity show payments").errors.contains("renewal is failing"))
            #expect(try lab.command("check").errors.contains("the renewal of \"payments\" is failing"))
            #expect(try admin.get("/readyz").body == "ready\n")

            try lab.scratch.write("go", "")
            try gateway.waitForLog("identity-renewed")
            try gateway.waitForCurrentVersion(in: lab)
            try admin.waitFor(Self.failures, toBe: 0)
            let new = try lab.show()
            #expect(new["pin"].text != old["pin"].text)
            #expect(new["key"].text == "EC 256")
            #expect(new["trail"][1]["source"].text == "command ./issue")
            try lab.scratch.write("new.pem", lab.succeed("identity show payments --pem"))
            #expect(
                try lab.scratch.shell("openssl req -in failed.csr -noout -pubkey")
                    == lab.scratch.shell("openssl x509 -in new.pem -noout -pubkey"))
        }
    }

    @Test func renewByHandNeedsNoGatewayAndCanMakeTheFirstCertificate() async throws {
        try await Lab.run { lab in
            let gateway = try lab.idleGateway()
            #expect(try lab.command("identity renew payments").status == 2)
            try lab.writeIssuer()
            try gateway.configure(
                """
                identities:
                  payments: {renew: {command: ./issue, subject: "CN=pay,O=Acme", names: pay.test, key_type: p384}}
                """)
            for _ in 1...2 { try lab.succeed("identity renew payments") }
            let shown = try lab.show()
            #expect(shown["subject"].text == "CN=pay, O=Acme")
            #expect(shown["alternative_names"][0].text == "pay.test")
            #expect(shown["key"].text == "EC 384")
            #expect(try lab.scratch.read("asked") == "payments\npayments\n")

            try lab.write(Issued.root("Another"), as: "root")
            #expect(try lab.command("identity renew payments").errors.contains("--new-issuer"))
            try lab.succeed("identity renew payments --new-issuer")
            #expect(try lab.show()["issuer"].text == "CN=Another")
        }
    }

    @Test func checkSaysToRenewADeclaredIdentityThatHasExpired() async throws {
        try await Lab.run { lab in
            let gateway = try lab.idleGateway()
            let life = (Timestamp.now - .days(9))...(.now - .days(1))
            try gateway.importIdentity("payments", lab.root.issue("payments", as: .client, validity: life))
            try gateway.configure(Self.declared + "hosts: {a.test: {identity: payments}}")
            #expect(try lab.command("check").errors.contains("`pingate identity renew` renews it now"))
        }
    }

    @Test func aCommandThatMisbehavesChangesNothing() async throws {
        try await Lab.run { lab in
            let gateway = try lab.idleGateway()
            try gateway.importIdentity("payments", lab.root.issue("payments", as: .client))
            try lab.writeIssuer(after: "exec openssl x509 -req -CA root.crt -CAkey root.key -subj /CN=other")
            let commands = [
                ("./absent", "status 127"), ("[sleep, \"600\"], timeout: 200ms", "no answer within 200ms"),
                ("[\"yes\"]", "wrote over"), ("[echo, \"$(touch ran)\"]", "holds no certificate"),
                ("./issue", "is for \"CN=other\""),
            ]
            for (command, words) in commands {
                try gateway.configure("identities: {payments: {renew: {command: \(command)}}}")
                let outcome = try lab.command("identity renew payments")
                #expect(outcome.status == 1)
                #expect(outcome.errors.contains(words))
            }
            #expect(!lab.scratch["ran"].exists)
            #expect(try lab.trail() == ["import current"])
            // It was not due, so nothing is failing.
            #expect(try lab.show()["renewal_failures"].number == 0)
        }
    }

    @Test func stoppingARenewalByHandEndsItsCommand() async throws {
        try await Lab.run { lab in
            try lab.writeIssuer(after: "echo $$ >pid.new; mv pid.new pid; " + Self.gate)
            try lab.idleGateway().configure(Self.declared)
            let renewal = try Subprocess(
                [Project.binary.text, "identity", "renew", "payments"], in: lab.scratch.path)
            try renewal.waitWhileRunning(for: "the command") { lab.scratch["pid"].exists }
            renewal.send(signal: SIGTERM)
            try renewal.wait()
            #expect(try !FilePath("/proc/\(lab.scratch.read("pid").trimmed)").exists)
        }
    }

    @Test(arguments: ["gateway", "agent"])
    func aKillWhileTheIssuerIsAskedLeavesAUsableIdentity(victim: String) async throws {
        try await Lab.run { lab in
            try lab.writeIssuer(after: Self.gate)
            let gateway = try lab.gateway(
                identities: ["payments": lab.dueIdentity()], Self.declared + lab.bank().paymentsRule)
            try waitUntil("the request") { lab.timesAsked == 1 }
            if victim == "agent" {
                kill(try gateway.processID(of: "agent"), SIGKILL)
                try gateway.waitForLog("process-restarted")
            } else {
                gateway.process?.send(signal: SIGKILL)
                try gateway.process?.wait()
                try waitUntil("the port to be free") { (try? gateway.wire()) == nil }
                try gateway.start()
            }
            try gateway.waitForCurrentVersion(in: lab)
            try lab.scratch.write("go", "")
            try gateway.waitForLog("identity-renewed")
            try gateway.waitForCurrentVersion(in: lab)
            #expect(try lab.trail() == ["import current", "renewal current"])
        }
    }

    /// With no agent, the command itself makes each commit. PINGATE_TEST_KILLS asks for more rounds.
    @Test func aKillLeavesAUsableIdentityAtAnyMomentOfARenewal() async throws {
        try await Lab.run { lab in
            let gateway = try lab.idleGateway()
            try gateway.importIdentity("payments", lab.dueIdentity())
            try lab.writeIssuer()
            try gateway.configure(Self.declared + lab.bank().paymentsRule)
            let whole = try ContinuousClock().measure { _ = try lab.succeed("identity renew payments") }
            let rounds = environmentVariable("PINGATE_TEST_KILLS").flatMap { Int($0) } ?? 12
            for round in 1...rounds {
                let renewal = try Subprocess(
                    [Project.binary.text, "identity", "renew", "payments"], in: lab.scratch.path)
                usleep(UInt32((whole * round / rounds).wholeMilliseconds * 1000))
                renewal.send(signal: SIGKILL)
                try renewal.wait()
                // A probe completes a handshake with the version in use.
                try lab.succeed("probe a.test")
            }
            try lab.succeed("identity renew payments")
            try lab.succeed("keychain verify")
        }
    }

    @Test func oneReplicaRenewsForTheWholeFleet() async throws {
        try await Lab.run { lab in
            try lab.writeIssuer(after: Self.gate)
            let rules =
                try "workers: 1\n" + Self.declared.replacing("./", with: "../") + lab.bank().paymentsRule
            let fleet = try lab.replicas(of: lab.postgres(), rules)
            try fleet[0].succeed("init")
            let due = try lab.dueIdentity()
            try fleet[0].succeed("identity import payments \(lab.file(due.chainPEM + due.keyPEM))")
            for replica in fleet { try replica.start() }
            for replica in fleet { try replica.admin.waitFor(Self.failures, toBe: 0) }
            try lab.scratch.write("go", "")
            try waitUntil("a renewal") { fleet.contains { $0.log.contains("identity-renewed") } }
            var serial: String?
            try waitUntil("the last replica to have it") {
                let shown = try Document(parsing: fleet[2].succeed("identity show payments --json"))
                serial = shown["trail"][1]["serial"].text
                return serial != nil
            }
            for replica in fleet { try replica.waitForAnswer(serial?.uppercased() ?? "", to: "/serial") }
            #expect(lab.timesAsked == 1)
        }
    }

    @Test(.needs(.softHSM)) func aHardwareIdentityIsRenewedInItsTokenWhichDoesNotFillUp() async throws {
        try await Lab.run { lab in
            let environment = try lab.makeToken()
            let module = Lab.softHSM ?? ""
            let gateway = try lab.idleGateway()
            try lab.succeed(
                "identity generate payments --token pkcs11:token=bank?module-path=\(module) --pin-file pin")
            try lab.certify("payments", subject: "CN=payments")
            try lab.writeIssuer()
            try gateway.configure(
                "keychain: {token_paths: [tokens, softhsm2.conf]}\n" + Self.declared + lab.bank().paymentsRule
            )
            try gateway.start(environment: environment)
            for _ in 1...4 { try lab.succeed("identity renew payments") }
            try gateway.waitForCurrentVersion(in: lab)
            #expect(try lab.show()["in_token"].flag == true)
            try lab.succeed("identity rollback payments")
            try gateway.waitForCurrentVersion(in: lab)
            let objects = try lab.scratch.shell(
                "SOFTHSM2_CONF=softhsm2.conf pkcs11-tool --module \(module) --token-label bank -l -p 123456 -O"
            )
            // The current key, the previous one, and the one that a person made.
            #expect(objects.ranges(of: "Private Key Object").count == 3)
        }
    }
}
