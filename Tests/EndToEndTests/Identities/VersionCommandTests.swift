import Foundation
import PKI
import Support
import TestSupport
import Testing

struct VersionCommandTests {
    private func file(_ issued: Issued, in lab: Lab) throws -> String {
        try lab.file(issued.chainPEM + issued.keyPEM)
    }

    @Test func aVersionIsStagedTriedActivatedRolledBackAndRemovedOnTheRecord() async throws {
        try await Lab.run { lab in
            let gateway = try lab.gateway(
                identities: ["payments": lab.root.issue("old", as: .client)], lab.bank().paymentsRule)
            #expect(try lab.command("probe a.test --staged").errors.contains("no new version"))
            let stranger = try Issued.root("Stranger").issue("wrong", as: .client)
            try lab.succeed("identity import payments \(file(stranger, in: lab)) --stage")
            let strict = try lab.origin(.init(serving: lab.root.server("a.test"), clientsFrom: lab.root))
            try lab.scratch.write(
                "strict.yaml",
                "hosts: {a.test: {connect_to: \(strict.address), identity: payments, anchors: [root.pem]}}")
            #expect(try lab.command("probe a.test --staged --config strict.yaml").status == 1)
            #expect(try lab.command("probe a.test --config strict.yaml").status == 0)

            try lab.succeed(
                "identity import payments \(file(lab.root.issue("new", as: .client), in: lab)) --stage")
            try lab.succeed("probe a.test --staged --config strict.yaml")
            try waitUntil("the origin to see it") { try strict.connections().last?.client == "new" }
            #expect(try gateway.curl("https://a.test/").output == "hello CN=old")
            #expect(try lab.succeed("identity list").contains("payments (staged)"))

            try lab.succeed("identity activate payments")
            try gateway.waitForAnswer("hello CN=new")
            #expect(try lab.command("identity activate payments").status == 1)
            try lab.succeed("identity rollback payments")
            try gateway.waitForAnswer("hello CN=old")
            let serial = try gateway.curl("https://a.test/serial").output.lowercased()
            try lab.succeed("identity remove payments")

            #expect(
                try lab.trail() == [
                    "import current", "import staged", "removal staged", "import staged",
                    "activation current", "rollback current", "removal current",
                ])
            let removal = try lab.show()["trail"][6]
            #expect(removal["serial"].text == serial)
            #expect(removal["user"].text?.contains("uid \(geteuid())") == true)
            let shown = try lab.command("identity show payments")
            #expect(shown.status == 1)
            #expect(shown.output.contains("removal"))
            #expect(try lab.command("identity rollback payments").status == 1)
        }
    }

    @Test func onlyACertificateThatIsValidTakesOver() async throws {
        try await Lab.run { lab in
            let gateway = try lab.gateway(
                identities: ["payments": lab.root.issue("old", as: .client)], lab.bank().paymentsRule)
            let lives: [ClosedRange<Timestamp>] = [
                (.now - .days(9))...(.now - .days(1)), (.now + .days(1))...(.now + .days(9)),
            ]
            for (life, words) in zip(lives, ["is not put in use", "takes over by itself"]) {
                let issued = try lab.root.issue("unfit", as: .client, validity: life)
                let outcome = try lab.command("identity import payments \(file(issued, in: lab))")
                #expect(outcome.status == 0)
                #expect(outcome.errors.contains("warning:"))
                #expect(outcome.errors.contains(words))
                #expect(try lab.command("identity activate payments").status != 0)
                #expect(try gateway.curl("https://a.test/").output == "hello CN=old")
            }
            let load = try Load(on: gateway, reconnecting: true)
            let soon = try lab.root.issue(
                "soon", as: .client, validity: (.now + .seconds(3))...(.now + .days(9)))
            try gateway.importIdentity("payments", soon)
            try gateway.waitForAnswer("hello CN=soon")
            #expect(try Set(load.stop().keys) == ["connected", "200 OK"])
        }
    }
}
