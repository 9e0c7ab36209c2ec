import COpenSSL
import Foundation
import PKI
import Support
import TestSupport
import Testing

struct KeySeparationTests {
    private func mutualTLS(in lab: Lab, as identity: Issued) throws -> (Gateway, Origin) {
        let origin = try lab.origin(
            .init(serving: lab.root.server("a.test"), clientsFrom: lab.root),
            script: "respond('ok')\nif target == '/last': close()")
        let rules = "hosts: {a.test: {connect_to: \(origin.address), identity: payments}}"
        return (try lab.gateway(identities: ["payments": identity], rules), origin)
    }

    @Test func withoutTheAgentNewHandshakesFailUntilItIsBack() async throws {
        try await Lab.run { lab in
            let (gateway, origin) = try mutualTLS(in: lab, as: lab.root.issue("payments", as: .client))
            let wire = try gateway.tunnel()
            let proxy = try gateway.processID(of: "proxy")
            #expect(try wire.get("/last").body == "ok")
            // Without its key file no new agent can start.
            try lab.scratch.shell("mv keychain.key away")
            kill(try gateway.processID(of: "agent"), SIGKILL)
            try gateway.waitForLog("restart-failed")
            try gateway.expectRefusal(gateway.connect(), 503, .identityUnavailable)
            #expect(try origin.requests().count == 1)

            try lab.scratch.shell("mv away keychain.key")
            try waitUntil("the agent's return") { try gateway.connect().status == 200 }
            #expect(try wire.get("/").body == "ok")
            #expect(kill(proxy, 0) == 0)
            #expect(gateway.log("process-restarted").map { $0["process"] as? String } == ["agent"])
        }
    }

    @Test func aStalledSignerHoldsUpNoOtherConnection() async throws {
        try await Lab.run { lab in
            let (gateway, _) = try mutualTLS(in: lab, as: lab.root.issue("payments", as: .client))
            let other = try lab.origin(.init(serving: lab.root.server("b.test")))
            let rules = try lab.scratch.read("pingate.yaml").replacing(
                "hosts: {a", with: "hosts: {b.test: {connect_to: \(other.address)}, a")
            try lab.scratch.write("pingate.yaml", rules)
            #expect(try gateway.reload())
            let stalled = try gateway.tunnel()
            let free = try gateway.tunnel("b.test:443")
            let agent = try gateway.processID(of: "agent")
            try suspend(agent)
            defer { kill(agent, SIGCONT) }
            // The pooled connection is taken by a request that never ends, so the next one needs a signature.
            try gateway.tunnel().send("POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 9\r\n\r\n")
            try stalled.send("GET / HTTP/1.1\r\nHost: a.test\r\n\r\n")
            for _ in 0..<20 { #expect(try free.get("/", host: "b.test").body == "ok") }
            kill(agent, SIGCONT)
            #expect(try stalled.response().body == "ok")
        }
    }

    @Test func theChildrenDieWithTheSupervisor() async throws {
        try await Lab.run { lab in
            let gateway = try lab.gateway("")
            let children = try [gateway.processID(of: "proxy"), gateway.processID(of: "agent")]
            gateway.process?.send(signal: SIGKILL)
            try waitUntil("the children to end") {
                children.allSatisfy {
                    (try? FilePath("/proc/\($0)/cmdline").read(limit: 4096))?.isEmpty != false
                }
            }
        }
    }

    @Test(.needs(.root))
    func noKeyIsInTheProxysMemoryTheStateFolderOrTheLog() async throws {
        try await Lab.run { lab in
            let identity = try lab.root.issue("payments", as: .client)
            let authority = try Issued.root("Company")
            let origin = try lab.origin(.init(serving: lab.root.server("a.test"), clientsFrom: lab.root))
            let gateway = try lab.idleGateway(initArguments: [
                "--ca", lab.file(authority.chainPEM + authority.keyPEM),
            ])
            try gateway.importIdentity("payments", identity)
            try gateway.configure("hosts: {a.test: {connect_to: \(origin.address), identity: payments}}")
            try gateway.start()
            #expect(try gateway.tunnel().get("/").body == "ok")

            // OpenSSL keeps a number's bytes in the reverse of their order in a file.
            let secrets = [identity, authority].map(Self.scalar).flatMap { [$0, $0.reversed()] }
            let proxy = try Self.memory(of: gateway.processID(of: "proxy"))
            #expect(
                Self.any(of: [Array(identity.certificate.der.suffix(32))], in: proxy),
                "the search must be able to find")
            #expect(!Self.any(of: secrets, in: proxy))
            #expect(try !Self.any(of: secrets, in: Self.memory(of: #require(gateway.process?.id))))
            let stored = try lab.scratch.run(["find", "state", "-type", "f", "-exec", "cat", "{}", "+"])
                .outputBytes
            #expect(!Self.any(of: secrets, in: [stored, Array(gateway.logText.utf8)]))
        }
    }

    private static func scalar(of issued: Issued) -> [UInt8] {
        var number = OpaquePointer?.none
        var bytes = [UInt8](repeating: 0, count: 32)
        EVP_PKEY_get_bn_param(issued.key.pointer, "priv", &number)
        defer { BN_free(number) }
        BN_bn2binpad(number, &bytes, 32)
        return bytes
    }

    private static func any(of needles: [[UInt8]], in regions: [[UInt8]]) -> Bool {
        regions.contains { region in needles.contains { Data(region).range(of: Data($0)) != nil } }
    }

    /// Every writable region.
    private static func memory(of process: pid_t) throws -> [[UInt8]] {
        let maps = String(decoding: try FilePath("/proc/\(process)/maps").read(limit: 1 << 22), as: UTF8.self)
        let file = open("/proc/\(process)/mem", O_RDONLY)
        defer { close(file) }
        return maps.matches(of: /(?m)^([0-9a-f]+)-([0-9a-f]+) rw/).compactMap { match in
            guard let start = Int(match.1, radix: 16), let end = Int(match.2, radix: 16) else { return nil }
            var region = [UInt8](repeating: 0, count: end - start)
            return pread(file, &region, end - start, start) > 0 ? region : nil
        }
    }
}
