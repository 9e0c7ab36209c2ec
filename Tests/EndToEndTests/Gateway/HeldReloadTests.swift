import Foundation
import Support
import TestSupport
import Testing

/// What is taken away applies at once, whatever else a reload holds back.
struct HeldReloadTests {
    private static let denyByDefault = "defaults: {action: deny, anchors: [root.pem]}\n"

    private func pins(_ lab: Lab) -> String { "pins: {ca: [\(lab.root.certificate.pin)]}" }

    @Test(arguments: ["hosts: {a.test: {action: deny}}", "hosts: {}"])
    func aPinnedHostCanBeDeniedOrDeletedButComesBackOnlyWithItsPins(denying: String) async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let allowed =
                Self.denyByDefault + "hosts:\n a.test:\n  action: allow\n  connect_to: \(origin.address)\n"
            let gateway = try lab.gateway(allowed + "  " + pins(lab))
            try gateway.configure(Self.denyByDefault + denying)
            try gateway.waitForLog("reloaded")
            try gateway.expectRefusal(gateway.connect(), 403, .denied)

            try gateway.configure(allowed)
            try gateway.waitForLog("reload-failed")
            #expect(try gateway.connect().status == 403)
            #expect(try origin.sawNothing())

            try gateway.configure(allowed + "  " + pins(lab))
            try gateway.waitForLog("reloaded", count: 2)
            #expect(try gateway.fetch().body == "ok")
        }
    }

    @Test(arguments: ["unpinning", "needs-restart"])
    func aDenialAppliesBesideAChangeThatIsHeldBack(reason: String) async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let admin = try lab.admin()
            func rules(a action: String, isHeld: Bool) -> String {
                """
                \(admin.setting)
                workers: \(isHeld && reason == "needs-restart" ? 2 : 1)
                hosts:
                  a.test: {connect_to: \(origin.address), action: \(action)}
                  b.test: {action: \(isHeld ? "allow" : "deny")}
                  c.test: {\(isHeld && reason == "unpinning" ? "http2: true" : pins(lab))}
                """
            }
            let gateway = try lab.gateway(rules(a: "allow", isHeld: false))
            let open = try gateway.tunnel()
            try gateway.configure(rules(a: "allow", isHeld: true))
            try gateway.waitForLog("reload-failed")
            try gateway.configure(rules(a: "deny", isHeld: true))
            let logged = Document(value: try gateway.waitForLog("reload-failed", count: 2).last)
            try gateway.expectRefusal(open.get("/"), 403, .denied)
            #expect(try origin.requests().isEmpty)
            #expect(try gateway.connect("b.test:443").status == 403)

            let status = try admin.api("status")
            for report in [logged, status["not_in_force"]] {
                #expect(report["reasons"].items.map { $0["reason"].text } == [reason])
                #expect(report["restrictions_apply"].flag == true)
            }
            let error = try #require(logged["error"].text)
            #expect(status["problems"][0]["message"].text?.hasSuffix(error) == true)
            #expect(try admin.metric("config_not_in_force{reason=\"\(reason)\"}") == 1)

            // Neither a broken file nor a new proxy process brings the host back.
            #expect(try !gateway.reload("hosts: ["))
            kill(try #require(gateway.log("serving").first?["proxy_pid"] as? Int32), SIGKILL)
            try gateway.waitForLog("process-restarted")
            #expect(try gateway.connect().status == 403)
            #expect(try admin.metric("config_not_in_force{reason=\"invalid\"}") == 1)

            #expect(try gateway.reload(rules(a: "allow", isHeld: false)))
            #expect(try gateway.fetch().body == "ok")
            #expect(try admin.api("status")["problems"].items.isEmpty)
            #expect(try admin.metric("config_last_reload_successful") == 1)
        }
    }

    @Test func aCallerAnIdentityAndACredentialGoWhileARestartIsAwaited() async throws {
        try await Lab.run { lab in
            var tls = Origin.TLS(serving: try lab.root.server("a.test"), clientsFrom: lab.root)
            tls.requiresClient = false
            let origin = try lab.origin(tls)
            let gateway = try lab.gateway(
                secrets: ["psp/live": "key"], identities: lab.clients("payments"),
                """
                callers: {x: {networks: [127.0.0.2]}, y: {networks: [127.0.0.3]}}
                credentials: {psp: {type: header, secret: psp/live}}
                hosts: {a.test: {connect_to: \(origin.address), identity: payments, credential: psp}}
                """)
            #expect(try gateway.call(from: "127.0.0.3").status == 200)
            let reduced = """
                workers: 2
                callers: {x: {networks: [127.0.0.2]}}
                hosts: {a.test: {connect_to: \(origin.address)}}
                """
            #expect(try !gateway.reload(reduced))
            try gateway.expectRefusal(gateway.fetch(from: "127.0.0.3"), 407, .callerUnknown)
            #expect(try gateway.call(from: "127.0.0.2").status == 200)
            #expect(try origin.connections().map(\.client) == ["payments", nil])
            #expect(try origin.requests().map { $0["Authorization"] } == ["key", nil])
        }
    }
}
