import Foundation
import Support
import TestSupport
import Testing

struct ReloadTests {
    private static func pinFile(_ pins: String) -> String { "hosts:\n  a.test:\n    pins: \(pins)\n" }
    private static func pinned(to issued: Issued) -> String { pinFile("{ca: [\(issued.certificate.pin)]}") }

    /// A gateway whose pin file holds a.test to another CA than the origin's.
    private func blocking(_ lab: Lab, _ yaml: String = "") throws -> (Gateway, Origin, wrong: Issued) {
        let origin = try lab.origin()
        let wrong = try Issued.root("Former")
        let gateway = try lab.idleGateway()
        try lab.scratch.write("pins/a.yaml", Self.pinned(to: wrong))
        try gateway.configure("hosts: {a.test: {connect_to: \(origin.address)}}\n\(yaml)")
        try gateway.start()
        return (gateway, origin, wrong)
    }

    @Test(arguments: ["rename", "overwrite"])
    func aRotationIsBlockedShownAndMendedWithoutARestart(saving: String) async throws {
        try await Lab.run { lab in
            let (gateway, origin, wrong) = try blocking(lab)
            let record = try gateway.expectRefusal(gateway.connect(), 502, .pinMismatch)
            #expect(record.expectedPins == [wrong.certificate.pin.description])
            #expect(record.seenPins?.contains(lab.root.certificate.pin.description) == true)
            #expect(try origin.sawNothing())
            try Self.pinned(to: lab.root).write(
                toFile: lab.scratch["pins/a.yaml"].text, atomically: saving == "rename", encoding: .utf8)
            #expect(try gateway.waitForLog("reloaded").first?["trigger"] as? String == "file-change")
            #expect(try gateway.tunnel().get("/").body == "ok")
        }
    }

    @Test func aSwappedSymbolicLinkIsAChange() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.idleGateway()
            try lab.scratch.write("pins/..1/a.yaml", Self.pinned(to: Issued.root("Former")))
            try lab.scratch.write("next/a.yaml", Self.pinned(to: lab.root))
            try lab.scratch.shell("cd pins; ln -s ..1 ..data; ln -s ..data/a.yaml a.yaml")
            try gateway.configure("hosts: {a.test: {connect_to: \(origin.address)}}")
            try gateway.start()
            #expect(try gateway.connect().status == 502)
            try lab.scratch.shell("cd pins; mv ../next ..2; ln -s ..2 ..new; mv -T ..new ..data; rm -r ..1")
            try gateway.waitForLog("reloaded")
            #expect(try gateway.connect().status == 200)
        }
    }

    @Test(arguments: [
        ("pins/a.yaml", ""), ("pins/a.yaml", "hosts: [oops"), ("pingate.yaml", ""),
        ("pingate.yaml", "workers: 1"),
    ])
    func aBrokenFileLeavesTheOldRulesWithAnErrorAndAMetric(file: String, contents: String) async throws {
        try await Lab.run { lab in
            let admin = try lab.reservePort()
            let (gateway, _, _) = try blocking(lab, "admin: 127.0.0.1:\(admin)")
            try lab.scratch.write(file, contents)
            #expect(
                (try gateway.waitForLog("reload-failed").first?["error"] as? String)?.contains(file) == true)
            #expect(try gateway.connect().line == "HTTP/1.1 502 pin-mismatch")
            let metrics = try Wire(port: admin).get("/metrics", host: "127.0.0.1").body
            #expect(metrics.contains("\npingate_reloads_total{result=\"failure\"} 1\n"))
            #expect(metrics.contains("\npingate_config_last_reload_successful 0\n"))
        }
    }

    @Test func onlySIGHUPOrAnExplicitNoneUnpins() async throws {
        try await Lab.run { lab in
            let (gateway, _, wrong) = try blocking(lab)
            unlink(lab.scratch["pins/a.yaml"].text)
            #expect(
                (try gateway.waitForLog("reload-failed").first?["error"] as? String)?.contains("unpin a.test")
                    == true)
            #expect(try gateway.connect().status == 502)
            #expect(try gateway.reload())
            #expect(gateway.log("unpinned").count == 1)
            #expect(try gateway.connect().status == 200)

            for (count, contents, status) in [
                (2, Self.pinned(to: wrong), 502), (3, Self.pinFile("none"), 200),
            ] {
                try lab.scratch.write("pins/a.yaml", contents)
                try gateway.waitForLog("reloaded", count: count)
                #expect(try gateway.connect().status == status)
            }
        }
    }

    @Test(arguments: [
        ("action: deny", 403, ViolationKind.denied), ("anchors: [ca.pem]", 502, .untrustedRoot),
    ])
    func newRulesGovernTheNextRequestInAnOpenTunnel(setting: String, status: Int, kind: ViolationKind)
        async throws
    {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(to: origin)
            let wire = try gateway.tunnel()
            #expect(try wire.get("/").status == 200)
            #expect(try gateway.reload())
            #expect(try wire.get("/").status == 200)
            #expect(try origin.connections().count == 1)
            #expect(try gateway.reload("hosts: {a.test: {connect_to: \(origin.address), \(setting)}}"))
            try gateway.expectRefusal(wire.get("/"), status, kind)
            #expect(try origin.requests().count == 2)
        }
    }

    @Test func aPooledConnectionToANewlyDeniedAddressIsNotUsed() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(to: origin)
            let wire = try gateway.tunnel()
            #expect(
                try gateway.reload(
                    "hosts: {a.test: {connect_to: \(origin.address)}, 127.0.0.0/8: {action: deny}}"))
            try gateway.expectRefusal(wire.get("/"), 403, .denied)
            #expect(try origin.requests().isEmpty)
        }
    }

    @Test func aRequestThatHasLeftIsNotAnsweredAsIfItNeverHad() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: "note('asked'); wait('never')")
            let gateway = try lab.gateway(to: origin)
            let wire = try gateway.begin()
            try origin.note("asked")
            #expect(try gateway.reload("hosts: {a.test: {action: deny}}"))
            let answer = try wire.response()
            #expect(answer.line == "HTTP/1.1 502 connection-terminated")
            #expect(answer.body.contains("may have acted on it"))
            #expect(try gateway.violations(atLeast: 1).first?.detail.contains("had left") == true)
        }
    }

    @Test func aStreamSurvivesAReloadUnlessTheNewRulesRefuseIt() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script:
                    #"send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"); wait("go"); send("1\r\na\r\n"); wait("never")"#
            )
            let gateway = try lab.gateway(to: origin)
            func pin(_ issued: Issued) throws -> Bool {
                try gateway.reload(
                    "hosts: {a.test: {connect_to: \(origin.address), pins: {ca: [\(issued.certificate.pin)]}}}"
                )
            }
            let wire = try gateway.tunnel()
            try wire.send("GET / HTTP/1.1\r\nHost: a.test\r\n\r\n")
            #expect(try wire.head().status == 200)
            #expect(try pin(lab.root))
            try origin.release("go")
            #expect(try wire.chunk() == "a")
            #expect(try pin(Issued.root("Other")))
            #expect(throws: Wire.Cut.self) { try wire.chunk() }
            #expect(try gateway.violations(atLeast: 1).map(\.kind) == ["pin-mismatch"])
        }
    }
}
