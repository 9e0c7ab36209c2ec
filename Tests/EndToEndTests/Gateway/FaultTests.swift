import Glibc
import Support
import TestSupport
import Testing

@Suite struct FaultTests {
    private static let answer = "body(); send('HTTP/1.1 200 OK\\r\\nContent-Length: 0\\r\\n\\r\\n')"

    @Test func twentyReloadsLoseNoRequestAndNoConnection() async throws {
        try await Lab.run { lab in
            let nginx = try lab.nginx(serving: lab.root.server("a.test"), "keepalive_requests 1000000;")
            func rule(_ round: Int) -> String {
                "workers: 2\nhosts: {a.test: {connect_to: \(nginx.address), lifetime_limits: \(round % 2 == 0)}}"
            }
            let gateway = try lab.gateway(rule(0))
            let load = try Load(on: gateway, reconnecting: false)
            for round in 1...20 {
                #expect(try gateway.reload(rule(round)))
                try load.wait(for: "200 OK")
            }
            #expect(try load.stop() == ["connected": 4, "200 OK": nginx.requests().count])
        }
    }

    @Test func aNewBinaryTakesOverWithoutARefusedConnection() async throws {
        try await Lab.run { lab in
            let nginx = try lab.nginx(serving: lab.root.server("a.test"), clientsFrom: lab.root)
            let gateway = try lab.idleGateway()
            try gateway.importIdentity("payments", lab.root.issue("payments", as: .client))
            try gateway.configure(
                "hosts: {a.test: {connect_to: \(nginx.address), identity: payments}, b.test: {action: deny}}")
            func install(_ binary: String) throws { try lab.scratch.shell("ln -sf '\(binary)' current") }
            try install(Project.binary.text)
            let old = try Subprocess(["./current", "serve"], in: lab.scratch.path)
            // The successor stays in the process group that the test started.
            defer { kill(-old.id, SIGKILL) }
            func awaitLog(_ event: String) throws {
                try waitUntil("\(event) in \(old.errors)") { old.errors.contains(event) }
            }
            try awaitLog("serving")
            let load = try Load(on: gateway, reconnecting: true)
            #expect(try gateway.connect("b.test:443").status == 403)

            try install("/bin/false")
            old.send(signal: SIGUSR2)
            try awaitLog("handover-failed")
            try install(Project.binary.text)
            old.send(signal: SIGUSR2)
            #expect(try old.wait().status == 0)
            #expect(old.errors.contains("handed-over"))

            try load.wait(for: "200 OK")
            let outcomes = try load.stop()
            #expect(Set(outcomes.keys) == ["connected", "200 OK"], "\(outcomes)")
            #expect(try outcomes["200 OK"] == nginx.requests().count, "\(outcomes)")
            #expect(try gateway.connect("b.test:443").status == 403)
            #expect(try gateway.violations(atLeast: 2).count == 2)
            try gateway.succeed(["journal", "verify"])
        }
    }

    @Test func anOriginThatRestartsIsRefusedCleanlyAndFoundAgain() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: Self.answer)
            let gateway = try lab.gateway(to: origin)
            let load = try Load(on: gateway, reconnecting: false)
            try origin.kill()
            try load.wait(for: "502 connection-refused")
            _ = try lab.origin(
                .init(serving: lab.root.server("a.test")), port: origin.port, script: Self.answer)
            try load.wait(for: "200 OK")
            let outcomes = Set(try load.stop().keys)
            #expect(
                outcomes.isSubset(of: [
                    "connected", "200 OK", "502 connection-refused", "502 connection-terminated",
                ]))
        }
    }

    @Test func anOriginThatStallsTimesOutAndIsUsedAgain() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: "import os\nif os.path.exists('released-stall'): wait('go')\n\(Self.answer)")
            let load = try Load(
                on: lab.gateway(to: origin, "limits: {response_timeout: 1s}"), reconnecting: false)
            try origin.release("stall")
            try load.wait(for: "504 response-timeout")
            try origin.release("go")
            try load.wait(for: "200 OK")
            #expect(Set(try load.stop().keys) == ["connected", "200 OK", "504 response-timeout"])
        }
    }

    @Test(arguments: ["reset()", "cut()"], ["Content-Length: 9", "Transfer-Encoding: chunked", "X: 1"])
    func bodiesThatTheOriginCutsNeverLookWhole(ending: String, framing: String) async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: """
                    import os
                    if os.path.exists('released-cut') and not os.path.exists('released-mend'):
                        body(); send('HTTP/1.1 202 Cut\\r\\n\(framing)\\r\\n\\r\\n1\\r\\nx\\r\\n'); \(ending)
                    else: \(Self.answer)
                    """)
            let gateway = try lab.gateway(to: origin)
            let load = try Load(on: gateway, reconnecting: false)
            try origin.release("cut")
            try gateway.waitForLog("fault", count: 20)
            try origin.release("mend")
            try load.wait(for: "200 OK")
            let outcomes = try load.stop().keys
            #expect(outcomes.contains { $0.hasPrefix("IncompleteRead") }, "\(outcomes)")
            #expect(!outcomes.contains("202 Cut"), "\(outcomes)")
        }
    }

    @Test(.needs(.mountNamespace))
    func aFullDiskStopsNeitherTrafficNorRefusalsAndLosesNoRecord() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: Self.answer)
            let gateway = try lab.idleGateway()
            let admin = try lab.admin()
            try gateway.configure(
                "\(admin.setting)\nhosts: {a.test: {connect_to: \(origin.address)}, b.test: {action: deny}}")
            let script =
                "mkdir -p state/journal; mount -t tmpfs -o size=4m,mode=700 tmpfs state/journal; exec $0 serve"
            let serve = try Subprocess(
                ["unshare", "-rm", "sh", "-ec", script, Project.binary.text], in: lab.scratch.path)
            try serve.waitWhileRunning(for: "it to serve") { serve.errors.contains("serving") }
            let filler = "/proc/\(serve.id)/cwd/state/journal/filler"
            let load = try Load(on: gateway, reconnecting: true)

            try lab.scratch.shell("cat /dev/zero > \(filler) || true")
            for port in 1...5 { #expect(try gateway.connect("b.test:\(port)").status == 403) }
            try admin.waitFor("violations_waiting", toBe: 5)
            try load.wait(for: "200 OK")
            try lab.scratch.shell("rm \(filler)")
            try admin.waitFor("violations_waiting", toBe: 0)
            #expect(try admin.api("violations")["violations"].items.count == 5)
            #expect(try admin.metric("violations_lost_total") == 0)
            #expect(Set(try load.stop().keys) == ["connected", "200 OK"])
        }
    }

    @Test func aKilledAgentIsReplaced() async throws {
        try await Lab.run { lab in
            let nginx = try lab.nginx(
                serving: lab.root.server("a.test"), clientsFrom: lab.root, "keepalive_timeout 0;")
            let gateway = try lab.gateway(
                identities: ["payments": lab.root.issue("payments", as: .client)],
                "hosts: {a.test: {connect_to: \(nginx.address), identity: payments}}")
            let load = try Load(on: gateway, reconnecting: true)
            kill(pid_t(try #require(gateway.log("serving").first?["agent_pid"] as? Int)), SIGKILL)
            try gateway.waitForLog("process-restarted")
            try load.wait(for: "200 OK")
            #expect(
                Set(try load.stop().keys).isSubset(of: ["connected", "200 OK", "503 identity-unavailable"]))
            #expect(try nginx.requests().allSatisfy { $0.client == "CN=payments" })
        }
    }

    @Test func itRecoversWhenDescriptorsRunOut() async throws {
        try await Lab.run { lab in
            let gateway = try lab.gateway(to: lab.origin(script: Self.answer))
            let proxy = try #require(gateway.log("serving").first?["proxy_pid"] as? Int)
            let load = try Load(on: gateway, reconnecting: true)
            try lab.scratch.shell("prlimit --pid \(proxy) --nofile=100:")
            var hoard = try (0..<150).map { _ in try gateway.wire() }
            try gateway.waitForLog("accept-failed")
            hoard.removeAll()
            try load.wait(for: "200 OK")
            #expect(Set(try load.stop().keys).isSubset(of: ["connected", "200 OK", "503 overloaded"]))
            #expect(gateway.log("process-ended").isEmpty)
        }
    }

    @Test func itRecoversWhenDNSFailsOrHangs() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                .init(serving: lab.root.server("a.test")),
                script: "body(); send('HTTP/1.1 200 OK\\r\\n\\r\\n'); close()")
            try lab.dns.point("origin.test", at: "127.0.0.1")
            let gateway = try lab.gateway("hosts: {a.test: {connect_to: \"origin.test:\(origin.port)\"}}")
            let load = try Load(on: gateway, reconnecting: true)
            try lab.dns.point("origin.test")
            try load.wait(for: "502 dns-error")
            lab.dns.setSilent(true)
            try load.wait(for: "504 dns-timeout")
            lab.dns.setSilent(false)
            try lab.dns.point("origin.test", at: "127.0.0.1")
            try load.wait(for: "200 OK")
            #expect(Set(try load.stop().keys) == ["connected", "200 OK", "502 dns-error", "504 dns-timeout"])
        }
    }
}
