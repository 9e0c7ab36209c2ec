import Support
import TestSupport
import Testing

struct RuleLimitTests {
    private static let holding = "note(target); wait('go') if target == '/held' else None; respond(target)"

    private func limitedGateway(in lab: Lab, to address: String, limits: String, _ more: String = "") throws
        -> Gateway
    {
        try lab.gateway("workers: 3\nhosts: {a.test: {connect_to: \(address), limits: {\(limits)}, \(more)}}")
    }

    /// Sends a request, and leaves its answer to be read.
    private func ask(_ gateway: Gateway, for path: String, from source: String? = nil) throws -> Wire {
        let wire = try gateway.wire(from: source)
        try wire.send("GET https://a.test\(path) HTTP/1.1\r\nHost: a.test\r\n\r\n")
        return wire
    }

    @Test func requestsOverTheRateWaitAndAreServed() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try limitedGateway(
                in: lab, to: origin.address, limits: "max_requests_per_second: 3, max_wait: 1m")
            let start = ContinuousClock.now
            let wires = try (0..<7).map { _ in try ask(gateway, for: "/") }
            #expect(try wires.map { try $0.response().status } == Array(repeating: 200, count: 7))
            // A slow machine only makes this longer.
            #expect(ContinuousClock.now - start >= .seconds(2))
        }
    }

    @Test func aReloadCostsNoRequestItsPlaceInTheQueue() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let rules = """
                hosts: {a.test: {connect_to: \(origin.address), limits: {max_requests_per_second: 1, max_wait: 1m}}}
                """
            let gateway = try lab.gateway(rules)
            let earlier = try (0..<4).map { _ in try ask(gateway, for: "/earlier") }
            try waitUntil("the first to be sent") { try !origin.requests().isEmpty }
            #expect(try gateway.reload(rules))
            #expect(try ask(gateway, for: "/later").response().status == 200)
            for wire in earlier { #expect(try wire.response().status == 200) }
            #expect(try origin.requests().last?.line == "GET /later HTTP/1.1")
        }
    }

    @Test(arguments: ["max_wait: 0s", "max_wait: 100ms", "max_waiting: 1"])
    func beyondTheQueueTheAnswerIs429(queue: String) async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try limitedGateway(
                in: lab, to: origin.address, limits: "max_requests_per_second: 1, \(queue)")
            let answers = try (0..<12).map { _ in try ask(gateway, for: "/") }.map { try $0.response() }
            let refused = try #require(answers.first { $0.status != 200 })
            #expect(refused.line == "HTTP/1.1 429 too-many-requests")
            #expect(refused["Retry-After"] == "1")
            #expect(refused.body.contains("`limits.\(queue)`"))
            #expect(try origin.requests().count == answers.count { $0.status == 200 })
        }
    }

    @Test func atTheLimitOfConnectionsARequestGets503AndOtherPartnersAreServed() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: Self.holding)
            let other = try lab.origin(.init(serving: lab.root.server("b.test")))
            let gateway = try lab.gateway(
                """
                workers: 3
                defaults: {anchors: [root.pem], limits: {max_connections: 1, max_wait: 600ms}}
                hosts: {a.test: {connect_to: \(origin.address)}, b.test: {connect_to: \(other.address)}}
                """)
            let held = try ask(gateway, for: "/held")
            try origin.note("/held")
            let refused = try gateway.fetch()
            #expect(refused.line == "HTTP/1.1 503 too-many-connections")
            #expect(refused["Retry-After"] == "1")
            #expect(try gateway.wire().get("https://b.test/", host: "b.test").body == "ok")
            #expect(try origin.connections().map(\.requests.count) == [1])
            try origin.release("go")
            #expect(try held.response().status == 200)
        }
    }

    /// Each caller has an identity of its own, so that none can use a connection that another left idle.
    @Test(arguments: [false, true]) func oneConnectionServesEveryWorkerAndCallerInTurn(speaksHTTP2: Bool)
        async throws
    {
        try await Lab.run { lab in
            let port = try lab.reservePort()
            let nginx = try lab.nginx(
                serving: lab.root.server("a.test"), clientsFrom: lab.root,
                "listen 127.0.0.1:\(port) ssl \(speaksHTTP2 ? "http2" : "");")
            let gateway = try lab.gateway(
                identities: [
                    "one": lab.root.issue("one", as: .client), "two": lab.root.issue("two", as: .client),
                ],
                """
                workers: 3
                callers: {one: {networks: [127.0.0.1]}, two: {networks: [127.0.0.2]}}
                hosts:
                  a.test:
                    connect_to: 127.0.0.1:\(port)
                    identity: {one: one, two: two}
                    limits: {max_connections: 1, max_wait: 40s}
                """)
            let load = try Load(on: gateway, reconnecting: false)
            let wires = try (0..<6).map { _ in try ask(gateway, for: "/", from: "127.0.0.2") }
            for wire in wires { #expect(try wire.response().body == "hello CN=two") }
            try load.wait(for: "200 OK")
            #expect(try Set(load.stop().keys) == ["connected", "200 OK"])
            // With two connections open at once, an earlier one would come back in the log.
            let connections = try nginx.requests().map(\.connection)
            #expect(connections == connections.sorted())
        }
    }

    @Test func aCallerThatLeavesTheQueueIsNotSent() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: Self.holding)
            let gateway = try limitedGateway(
                in: lab, to: origin.address, limits: "max_connections: 1, max_waiting: 1, max_wait: 1m")
            let held = try ask(gateway, for: "/held")
            try origin.note("/held")
            // The second stream is turned away, which shows that the first has the queue's one place.
            let statuses = try gateway.http2(
                """
                leaving, surplus = caller.open("/leaving"), caller.open("/surplus")
                print(caller.finish(surplus).status)
                caller.h2.reset_stream(leaving.number)
                print(caller.get("/", host="b.test").status)
                """)
            #expect(statuses == "503\n421")
            try origin.release("go")
            #expect(try held.response().status == 200)
            #expect(try ask(gateway, for: "/last").response().status == 200)
            #expect(try origin.requests().map(\.line) == ["GET /held HTTP/1.1", "GET /last HTTP/1.1"])
        }
    }

    @Test(arguments: ["protocol: bytes", "mode: passthrough"])
    func aRelayHoldsItsPlaceUntilItEnds(kind: String) async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try limitedGateway(
                in: lab, to: origin.address, limits: "max_connections: 1, max_wait: 0s", kind)
            let anchors = kind.contains("passthrough") ? "root.pem" : "ca.pem"
            do {
                let first = try gateway.tunnel(trusting: anchors)
                let refused = try gateway.connect()
                #expect(refused.line == "HTTP/1.1 503 too-many-connections")
                #expect(refused["Retry-After"] == "1")
                #expect(try first.get("/").body == "ok")
                #expect(try origin.connections().count == 1)
            }
            try waitUntil("the place to be free") {
                (try? gateway.tunnel(trusting: anchors).get("/").body) == "ok"
            }
        }
    }

    @Test func aRelayWhoseCallerLeavesTheQueueIsNotDialled() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(
                """
                monitoring: {access_log: access.jsonl}
                hosts:
                  a.test: {connect_to: \(origin.address), protocol: bytes, limits: {max_connections: 1, max_wait: 1h}}
                """)
            let holder = try gateway.tunnel()
            try gateway.wire().send("CONNECT a.test:443 HTTP/1.1\r\nHost: a.test:443\r\n\r\n")
            let line = try #require(lab.jsonLines("access.jsonl", atLeast: 1).first)
            #expect(line["kind"].text == "tunnel")
            #expect(line["rule"].text == "a.test")
            #expect(line["refusal"].text == nil)
            #expect(try holder.get("/").body == "ok")
            #expect(try origin.connections().count == 1)
        }
    }

    @Test func aRulesTimeoutGovernsOnlyItsHostAndPooledConnectionsFollowAReload() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                .init(serving: lab.root.server("a.test", "b.test")), script: Self.holding)
            func rules(_ limits: String) -> String {
                "hosts: {\"*.test\": {connect_to: \(origin.address)}, a.test: {limits: {\(limits)}}}"
            }
            let gateway = try lab.gateway(rules("max_connections: 5"))
            #expect(try gateway.fetch().status == 200)
            #expect(try gateway.reload(rules("max_connections: 5, response_timeout: 500ms")))
            let patient = try gateway.tunnel("b.test:443")
            try patient.send("GET /held HTTP/1.1\r\nHost: b.test\r\n\r\n")
            #expect(try gateway.tunnel().get("/held").line == "HTTP/1.1 504 response-timeout")
            try origin.release("go")
            #expect(try patient.response().status == 200)

            let explained = try Document(parsing: gateway.succeed(["explain", "a.test", "--json"]))
            #expect(explained["limits"]["response_timeout"].text == "500ms")
            #expect(explained["connect_to"].text == origin.address)
        }
    }
}
