import Foundation
import PKI
import Support
import TestSupport
import Testing

/// `pins learn` and `pins test`, on chains that a real gateway has seen.
@Suite struct PinLifeTests {
    private static func pinFile(_ pins: String, host: String = "a.test") -> String {
        "hosts:\n  \(host):\n    pins: {\(pins)}\n"
    }

    @Test func fromNoPinsToEnforcementAndThroughARotation() async throws {
        try await Lab.run { lab in
            let old = try lab.root.intermediate("Old CA")
            let new = try lab.root.intermediate("New CA")
            let before = try lab.origin(.init(serving: old.server("a.test")))
            let after = try lab.origin(.init(serving: new.server("a.test")))
            let gateway = try lab.gateway(to: before)
            #expect(try gateway.connect().line.contains("200"))
            try waitUntil("the chain to be journalled") {
                try lab.scratch.pingate("pins", "learn").status == 0
            }

            try lab.scratch.shell("'\(Project.binary)' pins learn > pins/bank.yaml 2> notes")
            #expect(try lab.scratch.read("notes").contains("a.test: a backup pin is still needed"))
            let learned =
                try lab.scratch.pingate("explain", "a.test", "--json").printedObject()["pins"]
                as? [String: Any]
            #expect(learned?["ca"] as? [String] == [old, lab.root].map(\.certificate.pin.description))
            #expect(learned?["enforce"] as? Bool == false)
            #expect(try lab.scratch.pingate("pins", "test", "--enforce", "pins").status == 0)
            #expect(
                try lab.scratch.pingate("check").errors.contains("all its keys are on one chain of a.test"))

            // Dropping the old CA too early would be an outage.
            try lab.scratch.write("next/bank.yaml", Self.pinFile("ca: \(new.certificate.pin)"))
            let early = try lab.scratch.pingate("pins", "test", "next")
            #expect(early.status == 1, "\(early)")
            #expect(early.output.hasPrefix("a.test:443 would be blocked: pin-mismatch"), "\(early)")
            #expect(early.output.contains("next/bank.yaml:3"))
            #expect(early.output.contains("\(old.certificate.pin)"))

            let both = Self.pinFile("ca: [\(old.certificate.pin), \(new.certificate.pin)]")
            try lab.scratch.write("next/bank.yaml", both)
            #expect(try lab.scratch.pingate("pins", "test", "next/bank.yaml").status == 0)
            try lab.scratch.write("pins/bank.yaml", both)
            #expect(try gateway.reload("hosts: {a.test: {connect_to: \(after.address)}}"))
            #expect(try gateway.tunnel().get("/").body == "ok")
            try gateway.stop()
            #expect(try gateway.violations().isEmpty)

            let hosts =
                try lab.scratch.pingate("pins", "learn", "--json").printedObject()["hosts"]
                as? [[String: Any]]
            #expect((hosts?.first?["ca"] as? [String])?.count == 3)
            #expect(
                try lab.scratch.pingate("pins", "test", "--since", "2099-01-01", "next").errors.contains(
                    "no chain seen"))
        }
    }

    @Test func learnsOnlyWhatPassedAndFlagsAMiss() async throws {
        try await Lab.run { lab in
            let stranger = try Issued.root("Stranger")
            let good = try lab.origin()
            let bad = try lab.origin(.init(serving: stranger.server("b.test")))
            let gateway = try lab.gateway(
                """
                hosts:
                  a.test: {connect_to: \(good.address), pins: {ca: \(stranger.certificate.pin), enforce: false}}
                  b.test: {connect_to: \(bad.address)}
                """)
            #expect(try gateway.connect().line.contains("200"))
            #expect(try gateway.connect("b.test:443").line.contains("502"))
            try gateway.stop()

            let learned = try lab.scratch.pingate("pins", "learn")
            #expect(learned.status == 0, "\(learned)")
            #expect(!learned.output.contains("b.test"), "\(learned)")
            #expect(learned.output.contains("\(lab.root.certificate.pin)"))
            #expect(learned.output.contains("missed the report-only"))
            #expect(learned.errors.contains("pingate.yaml:2 already sets its pins"))

            // An empty folder puts no pin on trial.
            try lab.scratch["empty"].createFolder(permissions: 0o700)
            #expect(try lab.scratch.pingate("pins", "test", "--enforce", "empty").status == 0)

            // A report-only miss blocks nothing, and a chain that was refused is not replayed.
            let wrong = "ca: \(stranger.certificate.pin)"
            try lab.scratch.write("trial.yaml", Self.pinFile(wrong + ", enforce: false"))
            let tried = try lab.scratch.pingate("pins", "test", "trial.yaml", "--json")
            let chains = try tried.printedObject()["chains"] as? [[String: Any]]
            #expect(tried.status == 0)
            #expect(chains?.map { $0["outcome"] as? String } == ["reported"])
            #expect(try lab.scratch.pingate("pins", "test", "--enforce", "trial.yaml").status == 1)
            try lab.scratch.write("trial.yaml", Self.pinFile(wrong + ", expires: 2020-01-01"))
            #expect(try lab.scratch.pingate("pins", "test", "trial.yaml").output.contains("pins-expired"))
            try lab.scratch.write("trial.yaml", "hosts: [")
            #expect(try lab.scratch.pingate("pins", "test", "trial.yaml").status == 2)
        }
    }

    @Test func testBlamesOnlyWhatTheCandidateChanges() async throws {
        try await Lab.run { lab in
            let bank = try Issued.root("Bank Root")
            let origin = try lab.origin(.init(serving: bank.server("a.test")))
            try lab.scratch.write("bank.pem", bank.certificate.pem)
            let gateway = try lab.gateway(to: origin)
            try lab.scratch.write("pins/bank.yaml", "hosts: {a.test: {anchors: ../bank.pem}}")
            #expect(try gateway.reload())
            #expect(try gateway.connect().line.contains("200"))
            try gateway.stop()

            let unrelated = Self.pinFile("ca: \(bank.certificate.pin)", host: "c.test")
            try lab.scratch.write("other.yaml", unrelated)
            try lab.scratch.write("bank.yaml", unrelated)
            #expect(try lab.scratch.pingate("pins", "test", "other.yaml").status == 0)
            #expect(try lab.scratch.pingate("pins", "test", "--alone", "other.yaml").status == 1)
            let replaced = try lab.scratch.pingate("pins", "test", "bank.yaml")
            #expect(replaced.status == 1, "\(replaced)")
            #expect(replaced.output.contains("untrusted-root"), "\(replaced)")

            try lab.scratch.shell("rm pins/bank.yaml")
            let already = try lab.scratch.pingate("pins", "test", "other.yaml")
            #expect(already.status == 0, "\(already)")
            #expect(already.output.contains("today's rules too"), "\(already)")
        }
    }

    @Test func learnsByProbingWithoutSendingARequest() async throws {
        try await Lab.run { lab in
            let good = try lab.origin()
            let bad = try lab.origin(.init(serving: Issued.root("Stranger").server("b.test")))
            try lab.idleGateway().configure(
                "hosts: {a.test: {connect_to: \(good.address)}, b.test: {connect_to: \(bad.address)}}")
            #expect(try lab.scratch.pingate("pins", "learn").status == 1)

            let learned = try lab.scratch.pingate("pins", "learn", "a.test", "b.test")
            #expect(learned.status == 1)
            #expect(learned.errors.contains("nothing was learned by probing b.test:443"))
            #expect(learned.output.contains("\(lab.root.certificate.pin)"))
            #expect(!learned.output.contains("b.test"))
            #expect(try good.requests().isEmpty)
            #expect(try bad.sawNothing())
        }
    }
}
