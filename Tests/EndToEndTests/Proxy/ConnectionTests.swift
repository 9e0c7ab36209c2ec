import Foundation
import Support
import TestSupport
import Testing

struct ConnectionTests {
    @Test(.needs(.ipv6))
    func anIPv6TargetStaysBracketedAndANameTakesNoBrackets() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(.init(serving: lab.root.server("::1", "a.test")), on: "::1")
            try lab.dns.point("a.test", at: "::1")
            let gateway = try lab.idleGateway()
            try gateway.configure(
                """
                listen: [{proxy: "127.0.0.1:\(gateway.port)"}, {proxy: "[::1]:\(gateway.port)"}]
                defaults: {anchors: [root.pem], private: true}
                """)
            try gateway.start()
            #expect(try gateway.curl("https://[::1]:\(origin.port)/").output == "ok")
            let target = "a.test:\(origin.port)"
            #expect(
                try Wire(port: gateway.port, on: "::1").get("https://\(target)/", host: target).body == "ok")
            #expect(try origin.requests().map { $0["Host"] } == ["[::1]:\(origin.port)", target])
            #expect(try origin.connections().map(\.serverName) == [nil, "a.test"])
            #expect(try gateway.connect("[a.test]:443").status == 400)
        }
    }

    @Test func anAddressThatRefusesOrIsSilentGivesWayToTheNext() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                .init(serving: lab.root.server("a.test", "b.test", "c.test")), on: "127.0.0.9")
            try lab.deafServer(on: "127.0.0.3", port: origin.port, isFull: true)
            try lab.dns.point("a.test", at: "127.0.0.2", "127.0.0.9")
            try lab.dns.point("b.test", at: "127.0.0.3", "127.0.0.9")
            try lab.dns.point("c.test", at: "::1", "127.0.0.9")
            let gateway = try lab.gateway("defaults: {anchors: [root.pem], private: true}")
            for host in ["a", "b", "c"] {
                #expect(try gateway.fetch("\(host).test:\(origin.port)").body == "ok")
            }
        }
    }

    @Test func networkFaultsAreExplainedAndAreNotViolations() async throws {
        try await Lab.run { lab in
            let closed = try lab.reservePort()
            let full = try lab.reservePort()
            let silent = try lab.reservePort()
            try lab.deafServer(port: full, isFull: true)
            try lab.deafServer(port: silent, isFull: false)
            let gateway = try lab.gateway(
                """
                limits: {connect_timeout: 500ms, handshake_timeout: 500ms}
                hosts:
                  closed.test: {connect_to: 127.0.0.1:\(closed)}
                  full.test: {connect_to: 127.0.0.1:\(full)}
                  silent.test: {connect_to: 127.0.0.1:\(silent)}
                """)
            let faults = [
                ("unknown", 502, "dns_error"), ("closed", 502, "connection_refused"),
                ("full", 504, "connection_timeout"), ("silent", 504, "_timeout"),
            ]
            for (host, status, error) in faults {
                let answer = try gateway.connect("\(host).test:443")
                #expect(answer.status == status, "\(answer)")
                #expect(answer["Proxy-Status"]?.contains(error) == true, "\(answer)")
            }
            try gateway.stop()
            #expect(try gateway.violations().isEmpty)
        }
    }

    @Test func aSilentOriginGets504AndASilentCallerIsDropped() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: "receive()")
            let gateway = try lab.gateway(to: origin, "limits: {response_timeout: 500ms, header_timeout: 2s}")
            let slow = try gateway.wire()
            try slow.send("CONNECT a.test:443 HTTP/1.1\r\n")
            let answer = try gateway.fetch()
            #expect(answer.status == 504)
            #expect(answer["Proxy-Status"]?.contains("_timeout") == true)
            #expect(try origin.requests().count == 1)
            let parting = try slow.readToEnd()
            #expect(parting.isEmpty || parting.hasPrefix("HTTP/1.1 408"))
        }
    }

    @Test func callersComeAndGoOverOneVerifiedConnection() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(to: origin)
            #expect(try gateway.curl("https://a.test/1", "https://a.test/2").output == "okok")
            // urllib says `Connection: close`, which is about its own connection only.
            #expect(try gateway.urlopen("https://a.test/3").output == "ok")
            #expect(try gateway.connect().status == 200)
            #expect(try gateway.wire().get("https://a.test/4").body == "ok")
            #expect(try origin.connections().map(\.requests.count) == [4])
        }
    }

    @Test func manyCallersOnSeveralLoopsEachGetTheirOwnAnswers() async throws {
        try await Lab.run { lab in
            let gateway = try lab.gateway(to: lab.origin(script: "respond(target)"), "workers: 3")
            let wires = try (0..<24).map { _ in try gateway.tunnel() }
            for round in 0..<5 {
                for (index, wire) in wires.enumerated() {
                    try wire.send("GET /\(round)/\(index) HTTP/1.1\r\nHost: a.test\r\n\r\n")
                }
                #expect(try wires.map { try $0.response().body } == wires.indices.map { "/\(round)/\($0)" })
            }
        }
    }

    /// The origin closes before the request is sent.
    @Test func aConnectionThatTheOriginIdledOutCostsNoRequest() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: "respond(body() or 'ok'); idle(0.05)")
            let wire = try lab.gateway(to: origin).tunnel()
            for turn in 0..<3 {
                #expect(try wire.get("/").body == "ok")
                try waitUntil("the origin to idle out") {
                    try !origin.connections().contains(where: \.isOpen)
                }
                #expect(
                    try wire.exchange("POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 1\r\n\r\n\(turn)")
                        .body == "\(turn)")
            }
            #expect(try origin.requests().map(\.body).filter { !$0.isEmpty } == ["0", "1", "2"])
        }
    }

    /// The origin closes while the request is on its way.
    @Test func whenAUsedConnectionDiesAGetIsRepeatedAndAPostIsNot() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: "body(); cut() if number else respond('ok')")
            let gateway = try lab.gateway(to: origin)
            let wire = try gateway.tunnel()
            #expect(try wire.get("/1").body == "ok")
            #expect(try wire.get("/2").body == "ok")
            let answer = try wire.exchange("POST /pay HTTP/1.1\r\nHost: a.test\r\nContent-Length: 0\r\n\r\n")
            #expect(answer.status == 502)
            #expect(answer["Proxy-Status"] != nil)
            #expect(
                try origin.requests().map { $0.line.dropLast(9) } == [
                    "GET /1", "GET /2", "GET /2", "POST /pay",
                ])
        }
    }

    /// A plain close could be a half-close, so it shows only when the next bytes are sent. A reset is plain.
    @Test(arguments: [false, true])
    func aCallerThatLeavesInMidResponseTakesItsOriginConnectionWithIt(resets: Bool) async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: #"""
                    send("HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\nprivate")
                    if target == "/quiet": receive(); cut()
                    import time
                    while True: send("x"); time.sleep(0.05)
                    """#)
            let gateway = try lab.gateway(to: origin)
            do {
                let leaving = try gateway.tunnel()
                try leaving.send("GET /\(resets ? "quiet" : "events") HTTP/1.1\r\nHost: a.test\r\n\r\n")
                #expect(try leaving.head().status == 200)
                if resets { leaving.resetOnClose() }
            }
            try waitUntil("the origin to be let go", seconds: 20) {
                try origin.connections().map(\.isOpen) == [false]
            }
        }
    }

    @Test func aResponseThatNobodyAskedForIsNotGivenToTheNextCaller() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: #"""
                    empty = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
                    if target == "/with": send(empty * 2)
                    elif target == "/after": send(empty); wait("more"); send(empty); note("sent")
                    else: respond(target)
                    """#)
            let gateway = try lab.gateway(to: origin)
            #expect(try gateway.tunnel().get("/with").status == 200)
            #expect(try gateway.tunnel().get("/mine").body == "/mine")
            #expect(try gateway.tunnel().get("/after").status == 200)
            try origin.release("more")
            try origin.note("sent")
            #expect(try gateway.tunnel().get("/mine").body == "/mine")
        }
    }

    @Test func stoppingLetsARequestInFlightFinish() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: "note('asked'); wait('answer'); respond('late')")
            let gateway = try lab.gateway(to: origin)
            let busy = try gateway.tunnel()
            let idle = try gateway.tunnel()
            try busy.send("GET / HTTP/1.1\r\nHost: a.test\r\n\r\n")
            try origin.note("asked")
            gateway.process?.send(signal: SIGTERM)
            #expect(try idle.readToEnd().isEmpty)
            try origin.release("answer")
            #expect(try busy.response().body == "late")
            #expect(try gateway.process?.wait().status == 0)
        }
    }
}
