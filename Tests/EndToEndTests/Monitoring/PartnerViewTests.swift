import Foundation
import PKI
import Support
import TestSupport
import Testing

/// What the metrics and the console say of partners.
struct PartnerViewTests {
    @Test func aPartnerThatIsDownIsNamedByItsRule() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                .init(serving: lab.root.server("a.test", "x.many.test", "y.many.test")),
                script: "respond('ok', 503 if target == '/busy' else 200)")
            let dead = "127.0.0.1:\(try lab.reservePort())"
            let admin = try lab.admin()
            let gateway = try lab.gateway(
                identities: ["payments": lab.root.issue("payments", as: .client)],
                """
                callers: {billing: {networks: [127.0.0.1/32]}}
                hosts:
                  a.test: {connect_to: \(origin.address), identity: payments, pins: {ca: ["\(lab.root.certificate.pin)"]}}
                  "*.many.test": {connect_to: \(origin.address)}
                  down.test: {connect_to: "\(dead)"}
                  quiet.test: {}
                  closed.test: {action: deny}
                \(admin.setting)
                """)
            #expect(try ["/", "/busy"].map { try gateway.call("GET \($0)").status } == [200, 503])
            for host in ["x.many.test", "y.many.test", "closed.test"] { _ = try gateway.fetch("\(host):443") }
            try waitUntil("the endpoint to be down") {
                try gateway.connect("down.test:443").status != 200
                    && admin.metric(#"partner_up{rule="down.test",endpoint="\#(dead)"}"#) == 0
            }
            let counts = [
                #"partner_requests_total{rule="a.test",caller="billing",code="2xx"}"#: 1,
                #"partner_requests_total{rule="a.test",caller="billing",code="5xx"}"#: 1,
                #"partner_requests_total{rule="*.many.test",caller="billing",code="2xx"}"#: 2,
                #"partner_duration_seconds_count{rule="a.test",phase="handshake"}"#: 1,
                #"partner_duration_seconds_count{rule="a.test",phase="response"}"#: 2,
                #"partner_up{rule="a.test",endpoint="\#(origin.address)"}"#: 1,
            ]
            for (series, count) in counts { #expect(try admin.metric(series) == count, "\(series)") }
            #expect(
                try admin.metric(#"partner_faults_total{rule="down.test",fault="connection-refused"}"#) ?? 0
                    > 0)
            let scrape = try admin.get("/metrics").body
            #expect(!scrape.contains("x.many.test"))
            #expect(!scrape.contains("closed.test"))

            let partners = try admin.api("partners")["partners"]
            #expect(
                partners.items.map { "\($0["rule"]) \($0["health"])" } == [
                    "*.many.test up", "a.test degraded", "down.test down", "quiet.test idle",
                ])
            let bank = try admin.api("partners?rule=a.test&since=24h")["partners"][0]
            #expect(["requests", "errors"].map { bank[$0].number } == [2, 1])
            #expect(bank["callers"].items.map { $0["name"].text } == ["billing"])
            #expect(bank["pinning"].text == "pinned")
            #expect(bank["expiries"].first("type", is: "identity")["name"].text == "payments")
            let endpoint = partners.first("rule", is: "down.test")["endpoints"][0]
            #expect(endpoint["last_fault"]["name"].text == "connection-refused")
            #expect(try admin.get("/api/v1/partners?since=2h").status == 400)
        }
    }

    @Test func aRuleThatLeavesTheConfigurationLeavesTheMetrics() async throws {
        try await Lab.run { lab in
            let admin = try lab.admin()
            let gateway = try lab.gateway(to: lab.origin(), admin.setting)
            #expect(try gateway.fetch().status == 200)
            #expect(try admin.get("/metrics").body.contains(#"rule="a.test""#))
            #expect(try gateway.reload(admin.setting))
            #expect(try !admin.get("/metrics").body.contains(#"rule="a.test""#))
        }
    }

    @Test func theHostsViewKeepsARuleForAnotherPort() async throws {
        try await Lab.run { lab in
            let admin = try lab.admin()
            let gateway = try lab.gateway(
                """
                hosts:
                  "a.test:443": {connect_to: \(lab.origin().address)}
                  "a.test:8443": {pins: {ca: ["\(Lab.strayPin(1))", "\(Lab.strayPin(2))"]}}
                \(admin.setting)
                """)
            #expect(try gateway.fetch().status == 200)
            try waitUntil("the host to be seen") {
                try admin.api("hosts")["hosts"][0]["last_seen"].text != nil
            }
            #expect(
                try admin.api("hosts")["hosts"].items.map { $0["name"].text } == [
                    "a.test:443", "a.test:8443",
                ])
        }
    }
}
