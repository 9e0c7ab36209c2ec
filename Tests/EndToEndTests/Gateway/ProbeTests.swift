import Foundation
import Support
import TestSupport
import Testing

struct ProbeTests {
    private func probe(_ lab: Lab, _ rule: String) throws -> (text: Outcome, json: [String: Any]) {
        let gateway = try lab.idleGateway()
        try gateway.importIdentity("payments", lab.root.issue("payments", as: .client))
        try gateway.configure("hosts: {a.test: {\(rule)}}")
        let json = try JSONSerialization.jsonObject(
            with: Data(lab.scratch.pingate("probe", "a.test", "--json").outputBytes))
        return (try lab.scratch.pingate("probe", "A.test:443"), try #require(json as? [String: Any]))
    }

    @Test func itShowsTheChainItsPinsAndTheConnection() async throws {
        try await Lab.run { lab in
            let served = try lab.root.intermediate("Issuer").server("a.test")
            let origin = try lab.origin(.init(serving: served, clientsFrom: lab.root))
            let (text, json) = try probe(lab, "connect_to: \(origin.address), identity: payments")
            #expect(text.status == 0, "\(text)")
            #expect(text.output.contains("TLS 1.3, TLS_AES"), "\(text)")
            for certificate in [served.certificate] + served.issuers {
                #expect(text.output.contains(certificate.pin.description))
            }
            #expect(json["trusted"] as? Bool == true)
            #expect(json["tls_version"] as? String == "1.3")
            let group = try #require(json["group"] as? String)
            #expect(["x25519", "X25519MLKEM768"].contains(group))
            #expect(text.output.contains(group))
            #expect(json["post_quantum"] as? Bool == (group != "x25519"))
            // In TLS 1.3 the probe can finish before the origin has read its certificate.
            try waitUntil("the origin's connections to end") {
                try !origin.connections().contains(where: \.isOpen)
            }
            #expect(try origin.connections().map(\.client) == ["payments", "payments"])
            #expect(try origin.requests().isEmpty)
        }
    }

    @Test func aRefusalExitsWithOneAndSaysWhatToDo() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(.init(serving: lab.root.server("b.test"), clientsFrom: lab.root))
            let (text, json) = try probe(lab, "connect_to: \(origin.address), identity: payments")
            #expect(text.status == 1)
            #expect(text.errors.contains("hint: "))
            #expect(json["kind"] as? String == "hostname-mismatch")
            #expect(try origin.sawNothing())
        }
    }

    @Test func theChainIsShownEvenWithoutTheIdentity() async throws {
        try await Lab.run { lab in
            let (text, json) = try probe(lab, "connect_to: \(lab.origin().address), identity: absent")
            #expect(text.status == 1)
            #expect(text.output.contains(lab.root.certificate.pin.description))
            #expect(json["kind"] as? String == "identity-unavailable")
        }
    }

    @Test func theGatewayWarnsOfAnExpiringMatchAndOfAMoveOntoTheBackup() async throws {
        try await Lab.run { lab in
            let expiring = try lab.root.server("a.test", validity: (.now - .days(1))...(.now + .days(5)))
            let backup = try lab.root.server("a.test")
            let origins = try [expiring, backup].map {
                try lab.origin(.init(serving: $0, clientsFrom: lab.root))
            }
            func rules(_ origin: Origin) -> String {
                let pins = "{leaf: [\(expiring.certificate.pin), \(backup.certificate.pin)]}"
                return
                    "probe_interval: 1s\nhosts: {a.test: {connect_to: \(origin.address), identity: payments, pins: \(pins)}}"
            }
            let gateway = try lab.gateway(
                identities: ["payments": lab.root.issue("payments", as: .client)], rules(origins[0]))
            func warnings() -> [String] { gateway.log("pin-warning").compactMap { $0["warning"] as? String } }
            try gateway.waitForLog("pin-warning")
            #expect(Set(warnings()) == ["pinned-certificate-expiring"])
            #expect(try gateway.reload(rules(origins[1])))
            try waitUntil("the second warning") { warnings().contains("on-backup-pin") }
            try gateway.stop()
            #expect(try origins.allSatisfy { try $0.sawNothing() })
        }
    }

    @Test func aHostUnderAPinnedWildcardIsWatchedOnceItHasBeenReached() async throws {
        try await Lab.run { lab in
            let served = try lab.root.server("api.a.test", validity: (.now - .days(1))...(.now + .days(5)))
            let origin = try lab.origin(.init(serving: served))
            let rule = "{connect_to: \(origin.address), pins: {leaf: \(served.certificate.pin)}}"
            let gateway = try lab.gateway("probe_interval: 1s\nhosts: {'**.a.test': \(rule)}")
            #expect(try gateway.connect("api.a.test:443").status == 200)
            try gateway.waitForLog("pin-warning")
            let warning = try #require(gateway.log("pin-warning").first)
            #expect(warning["host"] as? String == "api.a.test")
            #expect(warning["warning"] as? String == "pinned-certificate-expiring")
        }
    }
}
