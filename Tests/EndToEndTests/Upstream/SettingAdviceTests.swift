import Support
import TestSupport
import Testing

/// A refusal that a setting would cure gives that setting as `key: value`.
struct SettingAdviceTests {
    private func settings(in text: String) -> [String] {
        text.matches(of: /`([a-z_.]+: [^`]+)`/).map { String($0.1) }
    }

    @Test(arguments: [
        ("'A: ' + 'x' * 70000 + '\\r\\n'", "limits.header_bytes: 131072"),
        ("'A: b\\r\\n' * 250", "limits.header_count: 400"),
    ])
    func anOversizedResponseHeadPassesUnderTheAdvisedLimit(fields: String, setting: String) async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: #"send('HTTP/1.1 200 OK\r\n' + \#(fields) + 'Content-Length: 2\r\n\r\nok')"#)
            let gateway = try lab.gateway(to: origin)
            let refused = try gateway.fetch()
            #expect(refused.line == "HTTP/1.1 502 bad-response")
            #expect(settings(in: refused.body) == [setting])
            try #require(try gateway.reload("\(setting)\nhosts: {a.test: {connect_to: \(origin.address)}}"))
            #expect(try gateway.fetch().body == "ok")
        }
    }

    /// At four times the limit the connection ends, and not only the stream.
    @Test(arguments: [1500, 5000]) func anOversizedHTTP2HeadNamesItsLimit(size: Int) async throws {
        try await Lab.run { lab in
            let gateway = try lab.gateway(to: HTTP2Origin(in: lab), "limits: {header_bytes: 1024}")
            let frames = #"[[[":status", "200"], ["a", "\#(String(repeating: "x", count: size))"]], "ok"]"#
            let refused = try gateway.wire().exchange(
                "POST https://a.test/frames HTTP/1.1\r\nHost: a.test\r\n"
                    + "Content-Length: \(frames.utf8.count)\r\n\r\n\(frames)")
            #expect(refused.line == "HTTP/1.1 502 bad-response")
            #expect(settings(in: refused.body) == ["limits.header_bytes: 2048"], "\(refused)")
        }
    }

    @Test func anOversizedRequestHeadNamesItsLimit() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(to: origin, "limits: {header_count: 2}")
            let refused = try gateway.wire().exchange(
                "GET https://a.test/ HTTP/1.1\r\nHost: a.test\r\nA: 1\r\nB: 2\r\n\r\n")
            #expect(refused.status == 431)
            #expect(settings(in: refused.body) == ["limits.header_count: 4"])
            #expect(try origin.connections().isEmpty)
        }
    }

    @Test func anUnrecognizedNameCallsForAnother() async throws {
        try await Lab.run { lab in
            let served = try lab.root.server("b.test")
            let identity = try lab.file(served.chainPEM + served.keyPEM)
            let server = try OpenSSLServer(
                in: lab, folder: lab.scratch.path,
                "-www -cert \(identity) -cert2 \(identity) -servername b.test -servername_fatal")
            let gateway = try lab.gateway("hosts: {a.test: {connect_to: \(server.address)}}")
            #expect(settings(in: try gateway.fetch().body) == ["server_name: NAME"])
            try gateway.reload("hosts: {a.test: {connect_to: \(server.address), server_name: b.test}}")
            #expect(try gateway.fetch().status == 200)
        }
    }

    @Test(arguments: [
        (443, "action: allow", ["transport.max_tls: \"1.2\""]), (443, "transport.min_tls: \"1.3\"", []),
        (443, "transport.max_tls: \"1.2\"", []), (587, "protocol: bytes", ["protocol: smtp"]),
    ])
    func anUnansweredHelloGetsTheAdviceThatCouldHelp(port: Int, rule: String, advised: [String]) async throws
    {
        try await Lab.run { lab in
            let silent = try lab.reservePort()
            try lab.deafServer(port: silent, isFull: false)
            try lab.idleGateway().configure(
                "limits: {handshake_timeout: 1s}\nhosts: {a.test: {connect_to: 127.0.0.1:\(silent), \(rule)}}"
            )
            let outcome = try lab.scratch.pingate("probe", "a.test:\(port)")
            #expect(settings(in: outcome.errors) == ["limits.handshake_timeout: 2s"] + advised, "\(outcome)")
        }
    }

    @Test func anOriginThatHangsUpOnPostgreSQLsPortCallsForItsProtocol() async throws {
        try await Lab.run { lab in
            let port = try lab.reservePort()
            let code = """
                import socket
                listener = socket.create_server(("127.0.0.1", \(port)))
                print("ready", flush=True)
                while True: listener.accept()[0].close()
                """
            let origin = lab.keep(try Subprocess([Lab.python, "-S", "-c", code], in: lab.scratch.path))
            try origin.waitWhileRunning(for: "the origin to listen") { origin.output.contains("ready") }
            let gateway = try lab.idleGateway()
            try gateway.configure("hosts: {a.test: {connect_to: 127.0.0.1:\(port)}}")
            #expect(
                settings(in: try lab.scratch.pingate("probe", "a.test:5432").errors) == ["protocol: postgres"]
            )
            #expect(settings(in: try lab.scratch.pingate("probe", "a.test:443").errors).isEmpty)

            try gateway.configure("hosts: {a.test: {connect_to: 127.0.0.1:\(port), protocol: bytes}}")
            let relayed = try lab.scratch.pingate("probe", "a.test:25060")
            #expect(settings(in: relayed.errors) == ["protocol: postgres"])
        }
    }

    @Test func anOriginThatAnswersInCleartextIsNotCalledSlow() async throws {
        try await Lab.run { lab in
            let (_, address) = try lab.cleartextOrigin(saying: ["220 mail.test ESMTP\r\n"])
            let gateway = try lab.gateway("hosts: {a.test: {connect_to: \(address)}}")
            let refused = try gateway.connect()
            #expect(refused.line == "HTTP/1.1 502 tls-error")
            #expect(settings(in: refused.body) == ["protocol: smtp", "transport.cleartext: true"])
            #expect(settings(in: try gateway.connect("a.test:587").body) == ["protocol: smtp"])
        }
    }

    @Test(arguments: ["protocol: bytes", "mode: passthrough"])
    func aRelayThatIsCutForSilenceNamesItsLimit(rule: String) async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(
                "hosts: {a.test: {connect_to: \(origin.address), \(rule), limits.stream_timeout: 1s}}")
            let wire = try gateway.wire()
            try #require(try gateway.connect(on: wire).status == 200)
            let anchors = rule == "mode: passthrough" ? "root.pem" : "ca.pem"
            try wire.startTLS(serverName: "a.test", anchors: lab.scratch[anchors])
            #expect(try wire.readToEnd().isEmpty)
            let detail = try #require(gateway.waitForLog("fault").first?["detail"] as? String)
            #expect(settings(in: detail) == ["limits.stream_timeout: 2s"])
        }
    }

    @Test func expiredPinsBlockAgainUnderTheAdvisedDate() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            func configuration(_ expiry: String) -> String {
                "hosts: {a.test: {connect_to: \(origin.address), pins: {ca: \"\(Lab.strayPin(1))\", \(expiry)}}}"
            }
            let gateway = try lab.gateway(configuration("expires: 2020-01-01"))
            #expect(try gateway.fetch().body == "ok")
            let fix = try #require(gateway.waitForLog("violation").first?["fix"] as? String)
            let advised = try #require(settings(in: fix).first)
            try #require(try gateway.reload(configuration(advised)))
            try gateway.expectRefusal(gateway.connect(), 502, .pinMismatch)
        }
    }

    @Test(arguments: [
        (407, "via: {url: \"http://PARENT\", user: NAME, password: parent/pingate}"),
        (403, "resolve: parent"),
    ])
    func aParentsRefusalNamesItsSetting(status: Int, setting: String) async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let parent = try lab.origin(nil, script: "respond('no', \(status))")
            let gateway = try lab.gateway(
                "hosts: {a.test: {connect_to: \(origin.address), via: \"http://\(parent.address)\"}}")
            let advised = settings(in: try gateway.connect().body)
            #expect(advised == [setting.replacing("PARENT", with: parent.address)])
            #expect(try origin.connections().isEmpty)
        }
    }

    @Test func anUnknownStatusNamesTheSettingForACRL() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(
                "hosts: {a.test: {connect_to: \(origin.address), revocation: hard}}")
            #expect(settings(in: try gateway.connect().body) == ["crls: issuer.crl", "revocation: soft"])
            #expect(try origin.sawNothing())
        }
    }
}
