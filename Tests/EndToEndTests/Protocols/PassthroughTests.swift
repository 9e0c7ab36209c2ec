import Support
import TestSupport
import Testing

@Suite struct PassthroughTests {
    private static func rule(_ origin: Origin, _ more: String = "") -> String {
        "hosts: {a.test: {connect_to: \(origin.address), mode: passthrough, \(more)}}"
    }

    @Test func aCallerWithOnlyThePartnersCAGetsThePartnersOwnCertificate() async throws {
        try await Lab.run { lab in
            let partner = try Issued.root("Partner")
            let served = try partner.server("a.test")
            let anchors = try lab.file(partner.certificate.pem)
            let origin = try lab.origin(.init(serving: served), script: answerAfterHalfClose)
            let gateway = try lab.gateway(
                "hosts: {a.test: {connect_to: \(origin.address), anchors: [\(anchors)]}}")
            #expect(try gateway.curl("https://a.test/", trusting: anchors).status == 60)
            #expect(try gateway.violations(atLeast: 1).map(\.kind) == ["ca-refused"])
            #expect(try gateway.reload(Self.rule(origin)))
            let wire = try gateway.tunnel(trusting: anchors)
            #expect(wire.peerChain == served.chain)
            try wire.expectMebibyteAfterHalfClose()
        }
    }

    @Test(arguments: ["b.test", nil]) func theServerNameMustBeTheTargets(serverName: String?) async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(nil)
            let gateway = try lab.gateway(Self.rule(origin))
            let wire = try gateway.wire()
            #expect(try gateway.connect(on: wire).status == 200)
            #expect(throws: Problem.self) {
                try wire.startTLS(serverName: serverName, anchors: lab.scratch["root.pem"])
            }
            #expect(try gateway.violations(atLeast: 1).map(\.kind) == ["host-fronting"])
            #expect(try origin.sawNothing())
        }
    }

    @Test func onlyTLSIsPassedThrough() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(nil)
            let gateway = try lab.gateway(Self.rule(origin))
            let wire = try gateway.wire()
            #expect(try gateway.connect(on: wire).status == 200)
            try gateway.expectRefusal(wire.get("/"), 403, .cleartext)
            #expect(try origin.sawNothing())
        }
    }

    @Test func theAgreedVersionMustMeetTheRule() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(Origin.TLS(serving: lab.root.server("a.test")).only("1.2"))
            let gateway = try lab.gateway(Self.rule(origin, "transport: {min_tls: \"1.3\"}"))
            #expect(
                try gateway.curl("https://a.test/", trusting: "root.pem").errors.contains("protocol version"))
            #expect(try gateway.violations(atLeast: 1).map(\.kind) == ["tls-version"])
            #expect(try origin.sawNothing())
            #expect(try gateway.reload(Self.rule(origin)))
            #expect(try gateway.curl("https://a.test/", trusting: "root.pem").output == "ok")
        }
    }

    @Test func pinsAreCheckedOnASeparateConnectionAndSayThatItIsWeaker() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(Self.rule(origin, "pins: {ca: [root.pem]}"))
            let wire = try gateway.tunnel(trusting: "root.pem")
            #expect(try wire.get("/").body == "ok")
            #expect(try origin.connections().map(\.requests.count) == [0, 1])
            #expect(try gateway.succeed(["explain", "a.test"]).contains("weaker"))

            #expect(
                try gateway.reload(Self.rule(origin, "pins: {ca: [\(Issued.root("Other").certificate.pin)]}"))
            )
            #expect(try wire.readToEnd().isEmpty)
            #expect(!wire.endedCleanly)
            #expect(try gateway.expectRefusal(gateway.connect(), 502, .pinMismatch).detail.contains("weaker"))
            #expect(try origin.requests().count == 1)
        }
    }

    @Test(arguments: ["identity: payments", "credential: key"]) func itCannotCarryASecret(setting: String)
        async throws
    {
        try await Lab.run { lab in
            try lab.idleGateway().configure(
                "hosts: {a.test: {mode: passthrough, \(setting)}}\ncredentials: {key: {type: header, header: X-Key, secret: a/b}}"
            )
            let outcome = try lab.scratch.pingate("check")
            #expect(outcome.status != 0)
            #expect(outcome.errors.contains("pingate.yaml:1"))
            #expect(outcome.errors.contains("passthrough"))
        }
    }
}
