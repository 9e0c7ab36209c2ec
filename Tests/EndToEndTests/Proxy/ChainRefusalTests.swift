import Addresses
import PKI
import Support
import TestSupport
import Testing

struct ChainRefusalTests {
    /// The origins ask for a client certificate, and the rule has one to give.
    @Test(arguments: ["1.2", "1.3"])
    func eachFaultHasItsOwnKindAndTheOriginSeesNothing(version: String) async throws {
        try await Lab.run { lab in
            let issuer = try lab.root.intermediate("Issuing")
            let faults: [(kind: ViolationKind, served: Issued)] = try [
                (.expired, issuer.server("a.test", validity: (.now - .days(9))...(.now - .hours(1)))),
                (.notYetValid, issuer.server("a.test", validity: (.now + .hours(1))...(.now + .days(9)))),
                (.hostnameMismatch, issuer.server("b.test")),
                (.untrustedRoot, Issued.root("Stranger").server("a.test")),
                (.pinMismatch, lab.root.intermediate("Other").server("a.test")),
                (.invalidChain, issuer.server("leaf.test").server("a.test")),
                (.weakCrypto, issuer.server("a.test", key: .rsa(bits: 1024))),
            ]
            let origins = try faults.map {
                try lab.origin(.init(serving: $0.served, clientsFrom: lab.root).only(version))
            }
            let gateway = try lab.gateway(
                identities: ["payments": lab.root.issue("payments", as: .client)],
                "hosts:\n  a.test: {identity: payments, pins: {ca: [\"\(issuer.certificate.pin)\"]}}\n"
                    + origins.map { "  a.test:\($0.port): {connect_to: \($0.address)}" }.joined(
                        separator: "\n"))
            for (fault, origin) in zip(faults, origins) {
                let answer = try gateway.connect("a.test:\(origin.port)")
                let record = try gateway.expectRefusal(answer, 502, fault.kind)
                #expect(answer["Proxy-Status"]?.contains("error=tls_") == true)
                #expect(record.host == "a.test")
                #expect(record.port == origin.port)
                #expect(record.address == origin.address)
                #expect(record.client?.hasPrefix("127.0.0.1:") == true)
                #expect(record.count == 1)
                #expect(record.chain == fault.served.chain.map(\.pem), "\(fault.kind)")
                #expect(try origin.sawNothing(), "\(fault.kind)")
                guard fault.kind == .pinMismatch else { continue }
                #expect(record.expectedPins == ["\(issuer.certificate.pin)"])
                #expect(record.seenPins?.starts(with: fault.served.chain.map(\.pin.description)) == true)
                #expect(record.rule?.hasSuffix("pingate.yaml:2") == true)
            }
        }
    }

    @Test func anchorsAreByHostAndTheDefaultIsTheSystems() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(.init(serving: lab.root.server("a.test", "b.test")))
            let gateway = try lab.gateway(
                """
                defaults: {connect_to: \(origin.address)}
                hosts: {a.test: {anchors: [root.pem]}}
                """)
            #expect(try gateway.fetch("a.test:443").body == "ok")
            try gateway.expectRefusal(gateway.connect("b.test:443"), 502, .untrustedRoot)
            #expect(try origin.requests().count == 1)
        }
    }

    @Test func anIntermediateAsAnchorAdmitsItsLeavesAndNotItsSiblings() async throws {
        try await Lab.run { lab in
            let anchor = try lab.root.intermediate("Anchor")
            let sibling = try lab.root.intermediate("Sibling")
            let good = try lab.origin(.init(serving: anchor.server("a.test")))
            let bad = try lab.origin(.init(serving: sibling.server("b.test")))
            let gateway = try lab.gateway(
                """
                defaults: {anchors: [\(lab.file(anchor.certificate.pem))]}
                hosts: {a.test: {connect_to: \(good.address)}, b.test: {connect_to: \(bad.address)}}
                """)
            #expect(try gateway.fetch("a.test:443").body == "ok")
            try gateway.expectRefusal(gateway.connect("b.test:443"), 502, .untrustedRoot)
            #expect(try bad.sawNothing())
        }
    }

    @Test func aPinnedRootOutlastsRotationsAndCannotBeBorrowed() async throws {
        try await Lab.run { lab in
            let other = try Issued.root("Other Public Root")
            var borrowing = Origin.TLS(serving: try other.server("a.test"))
            borrowing.identity += lab.root.certificate.pem
            let before = try lab.origin(.init(serving: lab.root.intermediate("Old").server("a.test")))
            let after = try lab.origin(.init(serving: lab.root.intermediate("New").server("a.test")))
            let impostor = try lab.origin(borrowing)
            let gateway = try lab.gateway(
                """
                hosts:
                  a.test: {anchors: [root.pem, \(lab.file(other.certificate.pem))], pins: {any: [root.pem]}}
                  a.test:1: {connect_to: \(before.address)}
                  a.test:2: {connect_to: \(after.address)}
                  a.test:3: {connect_to: \(impostor.address)}
                """)
            #expect(try gateway.fetch("a.test:1").body == "ok")
            #expect(try gateway.fetch("a.test:2").body == "ok")
            let record = try gateway.expectRefusal(gateway.connect("a.test:3"), 502, .pinMismatch)
            #expect(record.chain?.last == lab.root.certificate.pem)
            #expect(try impostor.sawNothing())
        }
    }

    @Test func eachListOfPinsMustBeMetInItsOwnPosition() async throws {
        try await Lab.run { lab in
            let served = try lab.root.intermediate("Issuing").server("a.test")
            let leaf = "[\"\(served.certificate.pin)\"]"
            let ca = "[\"\(served.issuers[0].pin)\"]"
            let cases = [
                ("leaf: \(leaf)", 200), ("ca: \(ca)", 200), ("any: \(leaf)", 200),
                ("leaf: \(leaf), ca: \(ca)", 200),
                ("leaf: \(ca)", 502), ("ca: \(leaf)", 502), ("leaf: \(leaf), ca: \(leaf)", 502),
            ]
            let origin = try lab.origin(.init(serving: served))
            let rules = zip(1..., cases).map {
                "  a.test:\($0): {connect_to: \(origin.address), pins: {\($1.0)}}"
            }
            let gateway = try lab.gateway("hosts:\n" + rules.joined(separator: "\n"))
            #expect(try (1...cases.count).map { try gateway.fetch("a.test:\($0)").status } == cases.map(\.1))
            #expect(try origin.requests().count == 4)
        }
    }

    @Test(arguments: [("enforce: false", "pin-mismatch"), ("expires: 2020-01-01", "pins-expired")])
    func pinsThatDoNotBlockAreReportedOnce(setting: String, kind: String) async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let wrong = try Issued.root("Other").certificate.pin
            let expired = try lab.origin(
                .init(serving: lab.root.server("a.test", validity: (.now - .days(9))...(.now - .hours(1)))))
            let gateway = try lab.gateway(
                """
                hosts:
                  a.test: {connect_to: \(origin.address), pins: {any: ["\(wrong)"], \(setting)}}
                  a.test:8443: {connect_to: \(expired.address)}
                """)
            #expect(try gateway.curl("https://a.test/").output == "ok")
            try gateway.expectRefusal(gateway.connect("a.test:8443"), 502, .expired)
            try gateway.stop()
            let reported = try gateway.violations().filter { $0.port == 443 }
            #expect(reported.map { "\($0.kind) \($0.action) \($0.count)" } == ["\(kind) reported 1"])
            if kind == "pin-mismatch" { #expect(try lab.scratch.pingate("check").errors.contains("backup")) }
        }
    }
}
