import Foundation
import PKI
import Support
import TestSupport
import Testing

struct UsageCommandTests {
    private struct Row: Decodable {
        let caller: String?
        let host: String
        let port: UInt16
        let kind: String
        let identity: String?
        let serial: String?
        let credentials: [String]
        let requests: Int
        let reported: Int

        var summary: String {
            "\(caller ?? "-") \(host):\(port) \(kind) \(identity ?? "-") \(credentials) \(requests) \(reported)"
        }
    }

    private func usage(of gateway: Gateway, _ options: String...) throws -> [Row] {
        try gateway.succeed(["usage", "--json"] + options).decodedLines()
    }

    @Test func itSaysWhoUsedWhatAndOutlastsARestart() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(.init(serving: lab.root.server("a.test", "b.test", "c.test")))
            let issued = try [1, 2].map { _ in try lab.root.issue("payments", as: .client) }
            let gateway = try lab.gateway(
                secrets: ["psp/live": "made-up"], identities: ["payments": issued[0]],
                """
                callers: {billing: {networks: [127.0.0.1/32]}, reports: {networks: [127.0.0.2/32]}}
                credentials: {live: {type: header, secret: psp/live}}
                hosts:
                  a.test:
                    connect_to: \(origin.address)
                    identity: payments
                    credential: {billing: live}
                    requests: [{paths: [/old], action: report}, {paths: [/api]}]
                  b.test: {connect_to: \(origin.address), action: report}
                  c.test: {connect_to: \(origin.address), mode: passthrough}
                """)
            #expect(
                try ["/api", "/old", "/closed"].map { try gateway.call("GET \($0)").status } == [
                    200, 200, 403,
                ])
            #expect(try gateway.fetch("b.test:443", from: "127.0.0.2").status == 200)
            #expect(try gateway.curl("https://c.test/", trusting: "root.pem").output == "ok")
            try waitUntil("the running gateway's usage") { try usage(of: gateway).count == 3 }

            try gateway.stop()
            try gateway.importIdentity("payments", issued[1])
            try gateway.start()
            #expect(try gateway.fetch("b.test:443", from: "127.0.0.2").status == 200)
            #expect(try gateway.call(from: "127.0.0.2").status == 200)
            try gateway.stop()
            #expect(
                try usage(of: gateway).map(\.summary) == [
                    #"billing a.test:443 request payments ["live"] 2 1"#,
                    "billing c.test:443 passthrough - [] 1 0",
                    "reports a.test:443 request payments [] 1 0", "reports b.test:443 request - [] 2 2",
                ])
            let serials = try issued.map {
                try lab.scratch.run([
                    "openssl", "x509", "-noout", "-serial", "-in", lab.file($0.certificate.pem),
                ])
                .output.trimmed
            }
            #expect(
                try usage(of: gateway, "--identity", "payments").map { "serial=\($0.serial ?? "")" }
                    == serials)
            #expect(
                try usage(of: gateway, "--caller", "reports", "--host", "B.test:443").map(\.requests) == [2])
            #expect(try usage(of: gateway, "--since", "2999-01-01").isEmpty)
            #expect(try gateway.succeed(["usage", "--credential", "live"]).split(separator: "\n").count == 2)
            #expect(try lab.scratch.pingate("usage", "--since", "lately").status == 2)
        }
    }

    @Test func anIdentityThatOnlySignsIsInTheRecordAndThePartnersView() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                .init(serving: lab.root.server("a.test", "auth.test")),
                script: #"body(); respond('{"access_token": "made-up", "token_type": "Bearer"}')"#)
            let seal = try lab.root.issue("seal", as: .client)
            let admin = try lab.admin()
            let gateway = try lab.gateway(
                identities: ["seal": seal],
                """
                credentials:
                  signed: {type: signature, scheme: rfc9421, identity: seal, key_id: k}
                  bank: {type: oauth2, token_url: "https://auth.test/token", client_id: acme, signing_identity: seal}
                hosts:
                  a.test: {connect_to: \(origin.address), credential: [bank, signed]}
                  auth.test: {connect_to: \(origin.address)}
                \(admin.setting)
                """)
            for _ in 0..<2 { #expect(try gateway.fetch().status == 200) }
            let partner = try #require(admin.api("partners?rule=a.test")["partners"].items.first)
            #expect(partner["identities"].items.map(\.text) == ["seal"])
            #expect(partner["expiries"].items.map { $0["name"].text } == ["seal"])
            try gateway.stop()
            #expect(
                try usage(of: gateway, "--identity", "seal").map(\.summary) == [
                    #"- a.test:443 request - ["bank", "signed"] 2 0"#, "- auth.test:443 gateway - [] 1 0",
                ])
            #expect(try usage(of: gateway, "--identity", "sea").isEmpty)
            let row = try Document(parsing: gateway.succeed(["usage", "--host", "a.test", "--json"]))
            #expect(row["signed_by"].items.map { $0["serial"].text } == [seal.certificate.serialText])
        }
    }

    @Test func itCanBeTurnedOff() async throws {
        try await Lab.run { lab in
            let gateway = try lab.gateway(to: lab.origin(), "monitoring: {usage: false}")
            #expect(try gateway.fetch().status == 200)
            try gateway.stop()
            #expect(try usage(of: gateway).isEmpty)
        }
    }

    @Test func anyReplicaKnowsTheWholeFleets() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let fleet = try lab.replicas(
                of: lab.postgres(), "workers: 1\nhosts: {a.test: {connect_to: \(origin.address)}}")
            try fleet[0].succeed("init")
            for replica in fleet.prefix(2) {
                try replica.start()
                #expect(try replica.begin().response().status == 200)
            }
            try waitUntil("both replicas' requests") {
                let rows: [Row] = try fleet[2].succeed("usage --json").decodedLines()
                return rows.map(\.requests) == [2]
            }
        }
    }
}
