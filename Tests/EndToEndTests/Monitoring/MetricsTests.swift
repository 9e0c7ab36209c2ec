import Foundation
import PKI
import Support
import TestSupport
import Testing

struct MetricsTests {
    @Test func anIdentitysExpiryFollowsItsReplacementAtOnce() async throws {
        try await Lab.run { lab in
            let issued = try [1, 2].map {
                try lab.root.issue("payments", as: .client, validity: (.now - .days(1))...(.now + .days($0)))
            }
            let admin = try lab.admin()
            let gateway = try lab.gateway(
                identities: ["payments": issued[0]], "hosts: {a.test: {identity: payments}}\n" + admin.setting
            )
            let series = "identity_expiry_timestamp_seconds{identity=\"payments\"}"
            #expect(try admin.metric(series) == issued[0].certificate.notAfter.seconds)
            try gateway.importIdentity("payments", issued[1])
            #expect(try admin.metric(series) == issued[1].certificate.notAfter.seconds)
            try gateway.succeed(["identity", "remove", "payments"])
            #expect(try admin.metric(series) == nil)
            #expect(try admin.metric("identity_usable{identity=\"payments\"}") == 0)
            #expect(
                try admin.get("/readyz").body
                    == "ready, with 1 of its identities missing, locked or expired\n")
        }
    }

    @Test func readinessAsksAboutAFewIdentitiesAndAScrapeAboutAll() async throws {
        try await Lab.run { lab in
            let admin = try lab.admin()
            let hosts = (0..<100).map { "h\($0).test: {identity: i\($0)}" }.joined(separator: ", ")
            let gateway = try lab.gateway("hosts: {\(hosts)}\n" + admin.setting)
            try gateway.store("a write", as: "any/item")
            let first = try admin.get("/readyz")
            #expect(first.status == 200)
            #expect(first.body.split(separator: " ").compactMap { Int($0) }.allSatisfy { $0 <= 32 })
            try admin.waitFor("identity_usable{identity=\"i99\"}", toBe: 0)
            #expect(try admin.get("/readyz").body.contains("with 100 of its identities"))
        }
    }

    @Test func promtoolAcceptsAScrapeThatHasAllThatTheAlertsAndTheDashboardUse() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let admin = try lab.admin()
            let gateway = try lab.gateway(
                identities: ["payments": lab.root.issue("payments", as: .client)],
                """
                hosts:
                  a.test: {connect_to: \(origin.address), identity: payments, pins: {ca: ["\(lab.root.certificate.pin)"], expires: 2099-01-01}}
                  "*.denied.test": {action: deny}
                  down.test: {connect_to: "127.0.0.1:\(lab.reservePort())"}
                monitoring: {file: out.jsonl}
                identities: {payments: {renew: {command: "false"}}}
                secrets: {psp/live: {file: root.pem}}
                \(admin.setting)
                """)
            #expect(try gateway.fetch().status == 200)
            try admin.waitFor("identity_renewal_failures{identity=\"payments\"}", toBe: 0)
            try admin.waitFor(
                "pinned_certificate_expiry_timestamp_seconds{pin=\"\(lab.root.certificate.pin)\",pattern=\"a.test\"}",
                toBe: lab.root.certificate.notAfter.seconds)
            #expect(try gateway.connect("down.test:443").status == 502)
            let before = try admin.get("/metrics").body
            for number in 1...20 { _ = try gateway.connect("h\(number).denied.test:443") }
            let scrape = try admin.get("/metrics").body
            #expect(scrape.split(separator: "\n").count == before.split(separator: "\n").count)
            #expect(try admin.metric("violations_total{kind=\"denied\",action=\"blocked\"}") == 20)
            #expect(try admin.metric("pins_expiry_timestamp_seconds{pattern=\"a.test\"}") == 4_070_908_800)
            #expect(
                try admin.metric("ca_expiry_timestamp_seconds")
                    == Certificate.all(inFile: lab.scratch["ca.pem"]).first?.notAfter.seconds)
            let check = try lab.scratch.run(["promtool", "check", "metrics"], input: Array(scrape.utf8))
            #expect(check.status == 0, "\(check)")

            let shipped = try ["alerts.yaml", "dashboard.json"].map {
                String(savedText: try Project.root.resolving("deploy/monitoring/" + $0).read(limit: 1 << 20))
            }
            let names = Set(scrape.split(separator: "\n").map { $0.prefix { $0 != " " && $0 != "{" } })
            #expect(
                Set(shipped.joined().matches(of: /pingate_[a-z_]+/).map(\.output)).subtracting(names).isEmpty)
        }
    }

    @Test func promtoolAcceptsTheAlertsAndTheDashboardsQueries() throws {
        let scratch = try Scratch()
        let dashboard = try Document(
            parsing: String(
                savedText: Project.root.resolving("deploy/monitoring/dashboard.json").read(limit: 1 << 20)))
        let queries = dashboard["panels"].items.flatMap { $0["targets"].items }.compactMap { $0["expr"].text }
        let rules = queries.enumerated().map {
            ["record": "panel:q\($0)", "expr": $1.replacing(/\$__\w+/, with: "5m")] as JSON
        }
        try scratch.write(
            "panels.yaml", (["groups": [["name": "panels", "rules": rules] as JSON]] as JSON).text)
        #expect(queries.count > 10)
        try scratch.shell(
            """
            promtool check rules --lint-fatal panels.yaml '\(Project.root)/deploy/monitoring/alerts.yaml'
            promtool test rules '\(Project.root)/Tests/Fixtures/alert-cases.yaml'
            """)
    }

    @Test func readinessFollowsTheAgentAndTheConfiguration() async throws {
        try await Lab.run { lab in
            let admin = try lab.admin()
            let gateway = try lab.gateway(admin.setting)
            #expect(try admin.get("/readyz").body == "ready\n")
            #expect(try !gateway.reload("hosts: ["))
            #expect(try admin.get("/readyz").body == "ready, on the last good configuration\n")

            let agent = try #require(gateway.log("serving").first?["agent_pid"] as? Int32)
            try suspend(agent)
            #expect(try admin.get("/readyz").status == 503)
            #expect(try admin.get("/healthz").status == 200)
            kill(agent, SIGKILL)
            try gateway.waitForLog("process-restarted")
            try admin.waitFor("agent_up", toBe: 1)
            #expect(try admin.get("/readyz").status == 200)
        }
    }
}
