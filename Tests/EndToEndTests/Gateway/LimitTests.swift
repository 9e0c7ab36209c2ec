import Support
import TestSupport
import Testing

/// Limits on heads are in FramingTests, those on waiting in ConnectionTests, and on connections in CallerTests.
@Suite struct LimitTests {
    @Test func aChainThatIsTooLargeIsRefusedByName() async throws {
        try await Lab.run { lab in
            let issuer = try lab.root.intermediate("A").intermediate("B").intermediate("C")
            let origin = try lab.origin(.init(serving: issuer.server("a.test")))
            let gateway = try lab.gateway(to: origin, "limits: {chain_bytes: 1024}")
            let answer = try gateway.connect("a.test:443")
            #expect(answer.line == "HTTP/1.1 502 tls-error")
            #expect(answer.body.contains("`limits.chain_bytes`"))
            #expect(try origin.sawNothing())
            #expect(try gateway.reload("hosts: {a.test: {connect_to: \(origin.address)}}"))
            #expect(try gateway.tunnel().get("/").body == "ok")
        }
    }

    @Test func aFileMayBeAsLargeAsTheLimitSays() async throws {
        try await Lab.run { lab in
            let gateway = try lab.idleGateway()
            let pins = try lab.file("hosts: {}\n#" + String(repeating: "x", count: 1 << 20), suffix: "yaml")
            try gateway.configure("pin_files: [\(pins)]\nlimits: {file_bytes: 1048576}")
            let refused = try lab.scratch.pingate("check")
            #expect(refused.status != 0, "\(refused)")
            #expect("\(refused)".contains("pingate.yaml:1"), "\(refused)")
            #expect("\(refused)".contains("`limits.file_bytes`"))
            try gateway.configure("pin_files: [\(pins)]\nlimits: {file_bytes: 2000000}")
            try gateway.succeed(["check"])
        }
    }

    @Test func aCallerIsToldHowManyStreamsItMayOpenAndGetsNoMore() async throws {
        try await Lab.run { lab in
            let origin = try HTTP2Origin(in: lab)
            let printed = try lab.gateway(to: origin, "limits: {streams: 2}").http2(
                """
                streams = [caller.open("/hang") for _ in range(3)]
                caller.wait(lambda: all(stream.status or stream.reset for stream in streams))
                print(caller.h2.remote_settings.max_concurrent_streams, [s.status or s.reset for s in streams])
                """)
            #expect(printed == "2 [200, 200, 7]")
            #expect(try origin.events("request").count == 2)
        }
    }

    @Test func idleConnectionsAreClosedOnBothSides() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(to: origin, "limits: {idle_timeout: 1s, pool_idle_timeout: 1s}")
            let wire = try gateway.wire()
            #expect(try wire.get("https://a.test/").body == "ok")
            #expect(try wire.readToEnd().isEmpty)
            try waitUntil("the pool to empty") { try !origin.connections().contains(where: \.isOpen) }
            #expect(try gateway.wire().get("https://a.test/").body == "ok")
            #expect(try origin.connections().count == 2)
        }
    }

    @Test func aPoolKeepsNoMoreThanItsSize() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: "note(target); wait('go'); respond('ok')")
            let gateway = try lab.gateway(to: origin, "limits: {pool_size: 2, pool_idle_timeout: 1h}")
            let wires = try (1...5).map { number in
                let wire = try gateway.wire()
                try wire.send("GET https://a.test/\(number) HTTP/1.1\r\nHost: a.test\r\n\r\n")
                try origin.note("/\(number)")
                return wire
            }
            try origin.release("go")
            #expect(try wires.allSatisfy { try $0.response().body == "ok" })
            try waitUntil("all but two to close") { try origin.connections().count(where: \.isOpen) == 2 }
        }
    }

    @Test func whatAFullCacheDropsIsMadeAgain() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(.init(serving: lab.root.server("a.test", "b.test")))
            let gateway = try lab.gateway(
                "defaults: {anchors: [root.pem], connect_to: \(origin.address)}\nlimits: {cache_entries: 1}")
            let chains = try ["a.test", "a.test", "b.test", "a.test"].map { host in
                let wire = try gateway.tunnel("\(host):443")
                #expect(try wire.get("/", host: host).body == "ok")
                return wire.peerChain
            }
            #expect(chains[0] == chains[1])
            #expect(chains[0] != chains[3])
        }
    }

    @Test func aDrainCutsWhatOutlastsIt() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: "send('HTTP/1.1 200 OK\\r\\nContent-Length: 9\\r\\n\\r\\nsome'); wait('never')")
            let gateway = try lab.gateway(to: origin, "limits: {drain_timeout: 1s}")
            let wire = try gateway.tunnel()
            try wire.send("GET / HTTP/1.1\r\nHost: a.test\r\n\r\n")
            let head = try wire.head()
            try gateway.stop()
            #expect(throws: Wire.Cut.self) { try wire.withBody(head) }
            #expect(gateway.log("drain-timeout").count == 1)
        }
    }
}
