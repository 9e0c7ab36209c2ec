import Support
import TestSupport
import Testing

@Suite struct SOCKSTests {
    @Test func aMalformedMessageIsAnswered() async throws {
        try await Lab.run { lab in
            let port = try lab.reservePort()
            _ = try lab.gateway(listening: "{socks: \"127.0.0.1:\(port)\"}", "")
            func replies(to bytes: [UInt8]) throws -> [UInt8] {
                let wire = try Wire(port: port)
                try wire.send(bytes: bytes)
                return try Array(wire.readToEnd().utf8.prefix(4))
            }
            #expect(try replies(to: [5, 1, 0, 5, 1, 0, 9, 1, 2, 3, 4, 0, 80]) == [5, 0, 5, 8])
            #expect(try replies(to: [5, 1, 0, 5, 1, 0, 3, 1, 0x20, 0, 80]) == [5, 0, 5, 1])
            #expect(try replies(to: [5, 1, 2, 9, 0, 0]) == [5, 2, 1, 1])
        }
    }

    @Test func itJoinsTheSamePathAsConnect() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(.init(serving: lab.root.server("a.test"), clientsFrom: lab.root))
            let plain = try lab.origin(nil)
            let port = try lab.reservePort()
            let gateway = try lab.gateway(
                identities: ["payments": lab.root.issue("payments", as: .client)],
                secrets: ["callers/x": "pw"],
                listening: "{socks: \"127.0.0.1:\(port)\"}",
                """
                callers: {x: {password: callers/x}}
                hosts:
                  "*.test": {connect_to: \(origin.address), identity: payments}
                  plain.test: {connect_to: \(plain.address), transport: {cleartext: true}}
                """)
            func call(_ url: String, as login: String = "x:pw@") throws -> Outcome {
                try gateway.curl("-xsocks5h://\(login)127.0.0.1:\(port)", url)
            }
            #expect(try call("https://a.test/", as: "x:no@").errors.contains("rejected"))
            for refused in [
                try call("https://a.test/", as: ""), try call("https://b.test/"), try call("http://a.test/"),
            ] {
                #expect(refused.errors.contains("(2)"), "\(refused)")
            }
            let kinds = Set(try gateway.violations(atLeast: 4).map(\.kind))
            #expect(kinds == ["caller-unknown", "hostname-mismatch", "cleartext"])
            #expect(try origin.sawNothing())
            #expect(try call("https://a.test/").output == "ok")
            #expect(try origin.connections().last?.client == "payments")
            #expect(try call("http://plain.test:8080/").output == "ok")
            #expect(try plain.requests().first?["Host"] == "plain.test:8080")

            let binder = try Wire(port: port)
            try binder.send(bytes: [5, 1, 0] + [5, 2, 0, 1, 127, 0, 0, 1, 0, 80])
            #expect(try binder.readToEnd().hasPrefix("\u{5}\0\u{5}\u{7}"))
        }
    }
}
