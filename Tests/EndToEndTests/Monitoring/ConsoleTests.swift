import Addresses
import Foundation
import PKI
import Support
import TestSupport
import Testing

struct ConsoleTests {
    static let markup = "<img src=x onerror=alert(1)>"

    /// A host in each state, all of which have been called. Tests/Peers/console-tour.mjs knows them too.
    struct Scene {
        let gateway: Gateway
        let admin: Admin
        let issuer: Issued

        init(_ lab: Lab) throws {
            admin = try lab.admin()
            issuer = try lab.root.intermediate(ConsoleTests.markup)
            let good = try lab.origin(
                .init(
                    serving: issuer.server(
                        "pinned.test", "moved.test", "ready.test", "trial.test", "open.test")))
            let lapsed = try lab.root.issue(
                "Lapsed CA", as: .authority(pathLength: nil), validity: (.now - .days(9))...(.now - .days(2)))
            let old = try lab.origin(.init(serving: lapsed.server("old.test")))
            let stranger = try lab.origin(.init(serving: Issued.root("Stranger").server("odd.test")))
            let right = "\"\(issuer.certificate.pin)\", \"\(Lab.strayPin(1))\""
            let wrong = "\"\(Lab.strayPin(1))\", \"\(Lab.strayPin(2))\""
            gateway = try lab.gateway(
                identities: [
                    "payments": lab.root.issue(
                        "payments", as: .client, validity: (.now - .days(1))...(.now + .days(5)))
                ],
                """
                hosts:
                  pinned.test: {connect_to: \(good.address), pins: {ca: [\(right)], expires: 2099-01-01}, identity: payments}
                  moved.test: {connect_to: \(good.address), pins: {ca: [\(wrong)]}}
                  ready.test: {connect_to: \(good.address), pins: {ca: [\(right)], enforce: false}}
                  trial.test: {connect_to: \(good.address), pins: {ca: [\(wrong)], enforce: false}}
                  open.test: {connect_to: \(good.address)}
                  old.test: {connect_to: \(old.address)}
                  odd.test: {connect_to: \(stranger.address)}
                  quiet.test: {pins: {ca: [\(right)], enforce: false}}
                  closed.test: {action: deny}
                \(admin.setting)
                """)
            for host in ["pinned", "ready", "open", "trial", "old", "odd", "moved"] {
                _ = try gateway.connect("\(host).test:443")
            }
            _ = try gateway.violations(atLeast: 4)
        }
    }

    @Test func theAPITellsOfViolationsHostsAndExpiries() async throws {
        try await Lab.run { lab in
            let scene = try Scene(lab)
            let admin = scene.admin
            let records = try admin.api("violations")["violations"]
            #expect(
                records.items.map { $0["host"].text } == ["moved.test", "odd.test", "old.test", "trial.test"])
            #expect(try admin.api("violations?limit=1&action=blocked")["more"].flag == true)
            #expect(
                try admin.api("summary?kind=pin-mismatch&search=TRI")["summary"].items.map {
                    $0["reported"].number
                } == [1])
            #expect(
                try admin.api("timeline?since=1h")["buckets"].items.compactMap { $0["blocked"].number }
                    .reduce(0, +) == 3)

            let moved = try admin.api("violations/\(records[0]["id"])")
            let old = try admin.api("violations/\(records[2]["id"])")
            #expect(moved["links"].items.map { $0["fails"].flag } == [false, true, true])
            #expect(moved["links"].items.map { $0["role"].text } == ["leaf", "intermediate", "root"])
            #expect(old["links"].items.map { $0["fails"].flag } == [false, true, false])
            #expect(old["snippet"].text == nil)
            #expect(old["remedy"]["command"].text == nil)
            #expect(moved["remedy"]["command"].text == "pingate pins accept \(records[0]["id"])")
            let printed = try scene.gateway.succeed(["pins", "accept", "\(records[0]["id"])", "--patch"])
            let shown = try #require(moved["remedy"]["patch"].text)
            func edited(_ patch: String) -> [Substring] {
                patch.split(separator: "\n").filter { $0.hasPrefix("+") }
            }
            #expect(edited(shown) == edited(printed))
            #expect(shown.contains("\(scene.issuer.certificate.pin)"))
            #expect(moved["links"][1]["pem"].text == scene.issuer.certificate.pem)
            try lab.scratch.write("fixed/pins/moved.yaml", try #require(moved["snippet"].text))
            try lab.scratch.write("fixed/pingate.yaml", "")
            #expect(
                try scene.gateway.succeed(["explain", "moved.test", "--config", "fixed/pingate.yaml"])
                    .contains("\(scene.issuer.certificate.pin)"))

            let hosts = try admin.api("hosts")["hosts"]
            #expect(
                Set(
                    hosts.items.map {
                        [$0["name"], $0["pinning"], $0["outlook"], $0["refusal"]].compactMap(\.text).joined(
                            separator: " ")
                    }) == [
                        "pinned.test:443 pinned", "moved.test:443 pinned pin-mismatch",
                        "ready.test:443 report-only ready",
                        "trial.test:443 report-only would-block", "quiet.test report-only not-seen",
                        "open.test:443 unpinned",
                        "old.test:443 unpinned expired", "odd.test:443 unpinned untrusted-root",
                    ])
            #expect(
                hosts.first("name", is: "pinned.test:443")["pins"].items.map { $0["matches"].flag } == [
                    true, false,
                ])
            #expect(
                try admin.api("expiries")["expiries"].items.compactMap { $0["type"].text }.distinct == [
                    "identity", "pinned-certificate", "ca", "pins",
                ])

            for (target, status) in [
                ("violations?kind=x", 400), ("violations?limit=1001", 400), ("summary?hots=a", 400),
                ("violations/x", 404), ("x", 404),
                ("timeline?since=0000-01-01&until=9999-12-31", 200), ("timeline?since=9999-01-01", 200),
                ("violations?search=%27%00%25", 200),
            ] {
                #expect(try admin.get("/api/v1/" + target).status == status, "\(target)")
            }
        }
    }

    @Test(.needs(.chromium))
    func everyViewWorksInChromium() async throws {
        try await Lab.run { lab in
            let scene = try Scene(lab)
            let tour = Project.root.resolving("Tests/Peers/console-tour.mjs").text
            let outcome = try lab.scratch.run([
                "node", tour, "\(scene.admin.port)", "\(scene.gateway.port)", Self.markup,
            ])
            #expect(outcome.status == 0, "\(outcome)")
        }
    }

    @Test func itIsReadOnlyAndRefusesAForeignHost() async throws {
        try await Lab.run { lab in
            let admin = try lab.admin()
            let gateway = try lab.gateway(
                admin.setting + "\nhosts: {127.0.0.1: {private: true, transport: {cleartext: true}}}")
            #expect(
                try admin.get("/")["Content-Security-Policy"]?.hasPrefix(
                    "default-src 'none'; script-src 'self';") == true)
            for path in ["/", "/metrics", "/api/v1/violations"] {
                #expect(try admin.get(path, host: "other.test").status == 403)
            }
            #expect(
                try Wire(port: admin.port).exchange(
                    "DELETE /api/v1/violations HTTP/1.1\r\nHost: localhost\r\n\r\n"
                ).status == 405)
            try gateway.expectRefusal(
                gateway.wire().get("http://127.0.0.1:\(admin.port)/", host: "127.0.0.1:\(admin.port)"), 403,
                .denied)
        }
    }

    @Test func beyondLoopbackAllButHealthNeedsTheToken() async throws {
        try await Lab.run { lab in
            let admin = try lab.admin()
            let gateway = try lab.gateway("admin: 0.0.0.0:\(admin.port)")
            func statuses(_ authorization: String? = nil) throws -> [Int?] {
                try ["/healthz", "/readyz", "/", "/metrics", "/api/v1/hosts"].map {
                    try admin.get($0, authorization: authorization).status
                }
            }
            #expect(try statuses() == [200, 200, 403, 403, 403])
            let token = [UInt8].random(count: 16).hex
            try gateway.store(token + "\n", as: "pingate/console")
            #expect(
                try gateway.reload(
                    "admin: 0.0.0.0:\(admin.port)\nmonitoring: {console: {token: pingate/console}}"))
            #expect(try statuses() == [200, 200, 401, 401, 401])
            #expect(try statuses("Bearer " + token) == [200, 200, 200, 200, 200])
            try gateway.store([UInt8].random(count: 16).hex, as: "pingate/console")
            #expect(try statuses("Bearer " + token) == [200, 200, 401, 401, 401])
            #expect(!gateway.logText.contains(token))
        }
    }

    @Test func theDemoGivesItViolationsAndPartnersToShow() async throws {
        try await Lab.run { lab in
            let demo = try Subprocess(
                [Project.binary.text, "demo", "--stay"], in: lab.scratch.path, environment: ["TMPDIR": "."])
            func port() -> UInt16? {
                demo.output.firstMatch(of: /console is at http:..127.0.0.1:(\d+)\//).flatMap { UInt16($0.1) }
            }
            try demo.waitWhileRunning(for: "the console's address") { port() != nil }
            let kinds = try Admin(port: #require(port())).api("summary")["summary"].items.compactMap {
                $0["kind"].text
            }
            #expect(Set(kinds).isSuperset(of: ["pin-mismatch", "expired", "cleartext"]))
            try demo.waitWhileRunning(for: "a partner in each state") {
                usleep(200_000)
                let partners = try Admin(port: port() ?? 0).api("partners")["partners"].items
                return Set(partners.compactMap { $0["health"].text }).isSuperset(of: [
                    "up", "degraded", "down",
                ])
            }
            demo.send(signal: SIGINT)
            #expect(try demo.wait().status == 0)
        }
    }
}
