import Foundation
import Support
import TestSupport
import Testing

@Suite(.needs(.softHSM), .needs(Prerequisite("p11-kit", if: TokenDaemon.driver != nil)))
struct TokenFaultTests {
    private struct Setting {
        let daemon: TokenDaemon
        let gateway: Gateway
        let admin: Admin
        let bank: Nginx
    }

    private let usable = #"identity_usable{identity="card"}"#

    /// The key for `a.test` is behind the daemon, and that for `b.test` is in the keychain.
    private func gatewayWithDaemon(in lab: Lab) throws -> Setting {
        let daemon = lab.keep(try TokenDaemon(in: lab))
        let bank = try lab.nginx(
            serving: lab.root.server("a.test", "b.test"), clientsFrom: lab.root, "keepalive_timeout 0;")
        let gateway = try lab.idleGateway()
        let admin = try lab.admin()
        try lab.write(lab.root.issue("card", as: .client), as: "card")
        try lab.scratch.shell(
            "SOFTHSM2_CONF=softhsm2.conf softhsm2-util --import card.key --token bank --label card --id 01 --pin 123456"
        )
        try lab.succeed(
            "identity import card card.crt --token \(daemon.uri) --pin-file pin",
            environment: daemon.environment)
        try gateway.importIdentity("plain", lab.root.issue("plain", as: .client))
        try gateway.configure(
            """
            \(admin.setting)
            keychain: {token_paths: [tokens]}
            hosts:
              a.test: {connect_to: \(bank.address), identity: card}
              b.test: {connect_to: \(bank.address), identity: plain}
            """)
        try gateway.start(environment: daemon.environment)
        #expect(try gateway.curl("https://a.test/").output == "hello CN=card")
        #expect(try admin.metric(usable) == 1)
        return Setting(daemon: daemon, gateway: gateway, admin: admin, bank: bank)
    }

    @Test func aTokenThatGoesShowsInTheMetricsAndIsUsedAgainWhenItReturns() async throws {
        try await Lab.run { lab in
            let setting = try gatewayWithDaemon(in: lab)
            let gateway = setting.gateway
            #expect(gateway.log("sandbox-gap").allSatisfy { !"\($0)".contains("threads") })
            for round in 1...2 {
                setting.daemon.stop()
                try setting.admin.waitFor(usable, toBe: 0)
                try waitUntil("a refusal") { try gateway.connect().status == 503 }
                #expect(try setting.bank.requests().count { $0.client == "CN=card" } == round)
                #expect(try gateway.curl("https://b.test/").output == "hello CN=plain")

                try setting.daemon.start()
                try setting.admin.waitFor(usable, toBe: 1)
                #expect(try gateway.curl("https://a.test/").output == "hello CN=card")
            }
            #expect(gateway.log("process-ended").isEmpty)
        }
    }

    @Test func anAgentThatIsStuckInATokenIsReplacedByOneThatServesTheOtherKeys() async throws {
        try await Lab.run { lab in
            let setting = try gatewayWithDaemon(in: lab)
            let gateway = setting.gateway
            setting.daemon.send(signal: SIGSTOP)
            #expect(try gateway.curl("https://b.test/").output == "hello CN=plain")
            let detail = try gateway.waitForLog("process-stuck").first?["detail"] as? String
            #expect(detail?.contains("p11-kit-client.so") == true)
            try gateway.waitForLog("process-restarted")
            try setting.admin.waitFor(usable, toBe: 0)
            #expect(try gateway.curl("https://b.test/").output == "hello CN=plain")

            setting.daemon.send(signal: SIGCONT)
            try setting.admin.waitFor(usable, toBe: 1)
            #expect(try gateway.curl("https://a.test/").output == "hello CN=card")
        }
    }

    @Test func theRefusedPINOfAnIdentityIsNotOfferedByTheNextAgent() async throws {
        try await Lab.run { lab in
            let setting = try gatewayWithDaemon(in: lab)
            let gateway = setting.gateway
            setting.daemon.stop()
            try lab.changeTokenPIN(from: "123456", to: "246810")
            try setting.daemon.start()
            try waitUntil("the refusal") { try gateway.connect().body.contains("refused this PIN before") }

            // The token would now take the PIN, so a refusal shows that it was not asked.
            setting.daemon.stop()
            try lab.changeTokenPIN(from: "246810", to: "123456")
            try setting.daemon.start()
            kill(try gateway.processID(of: "agent"), SIGKILL)
            try gateway.waitForLog("process-restarted")
            try waitUntil("the refusal") { try gateway.connect().body.contains("refused this PIN before") }
            #expect(try setting.bank.requests().count == 1)

            try lab.scratch.shell("rm state/keychain/refused-pin.*")
            try waitUntil("the identity") { try gateway.curl("https://a.test/").output == "hello CN=card" }
        }
    }

    @Test func aRefusedUnlockPINIsOfferedOnceWhoeverStartsTheAgent() async throws {
        try await Lab.run { lab in
            let environment = try lab.makeToken()
            let uri = "pkcs11:token=bank?module-path=\(Lab.softHSM ?? "")"
            let gateway = try lab.idleGateway()
            try lab.succeed("keychain rekey --new-token \(uri) --new-pin-file pin")
            try gateway.configure("keychain: {token: \"\(uri)\", pin_file: pin}")
            try gateway.start(environment: environment)
            try lab.changeTokenPIN(from: "123456", to: "246810")
            kill(try gateway.processID(of: "agent"), SIGKILL)
            try gateway.waitForLog("restart-failed", count: 3)
            #expect(gateway.logText.ranges(of: "PIN is wrong").count == 1)
            // As systemd would start it.
            let standalone = try lab.command("agent")
            #expect(standalone.status == 2)
            #expect(standalone.errors.contains("refused this PIN before"))

            try lab.scratch.write("pin", "246810")
            try gateway.waitForLog("process-restarted")
        }
    }
}
