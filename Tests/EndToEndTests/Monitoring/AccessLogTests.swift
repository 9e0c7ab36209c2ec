import Foundation
import PKI
import Support
import TestSupport
import Testing

struct AccessLogTests {
    private static let setting = "monitoring: {access_log: access.jsonl}"

    private func phases(in line: Document) -> [String] {
        ["wait", "dns", "connect", "handshake", "response"].filter { line[$0 + "_ms"].number != nil }
    }

    @Test func aTunnelsFirstRequestHasTheTimesOfItsDial() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            try lab.dns.point("a.test", at: "127.0.0.1")
            let gateway = try lab.gateway("hosts: {a.test: {private: true}}\n" + Self.setting)
            let host = "a.test:\(origin.port)"
            let tunnel = try gateway.tunnel(host)
            for _ in 1...2 { #expect(try tunnel.get("/", host: host).status == 200) }
            let lines = try lab.jsonLines("access.jsonl", atLeast: 2)
            #expect(phases(in: lines[0]) == ["wait", "dns", "connect", "handshake", "response"])
            #expect(phases(in: lines[1]) == ["wait", "response"])
            #expect(lines[0]["address"].text == origin.address)
            #expect(lines[0]["rule"].text == "a.test")
        }
    }

    @Test func aMalformedRequestInATunnelHasALineWithItsCallerAndHost() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try lab.gateway(
                to: origin, "callers: {billing: {networks: [127.0.0.1/32]}}\n" + Self.setting)
            let badHead = "GET / HTTP/1.1\r\nHost: a.test\r\nX-V: a\u{1}b\r\n\r\n"
            #expect(try gateway.tunnel().exchange(badHead).status == 400)
            _ = try gateway.http2(
                #"""
                caller.get("/", [("x-v", "a\x01b")])
                caller.get("/", [("content-length", "5 ")])
                """#)
            #expect(try origin.requests().isEmpty)
            let badChunk = "POST / HTTP/1.1\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\nx\r\n"
            #expect(try gateway.tunnel().exchange(badChunk).status == 400)
            let lines = try lab.jsonLines("access.jsonl", atLeast: 4)
            #expect(lines.map { $0["status"].number } == [400, 400, nil, 400])
            for line in lines {
                let fields = ["kind", "caller", "host", "refusal"].map { line[$0].text }
                #expect(fields == ["request", "billing", "a.test", "bad-request"])
            }
        }
    }

    @Test func everyEndingHasALine() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: "note('asked'); wait('never')")
            let silent = try lab.reservePort()
            try lab.deafServer(port: silent, isFull: false)
            let gateway = try lab.gateway(
                """
                hosts:
                  a.test: {connect_to: \(origin.address)}
                  closed.test: {action: deny}
                  down.test: {connect_to: "127.0.0.1:\(lab.reservePort())"}
                  silent.test: {connect_to: "127.0.0.1:\(silent)", limits: {handshake_timeout: 300ms}}
                \(Self.setting)
                """)
            var count = 0
            func nextLine() throws -> Document {
                count += 1
                return try lab.jsonLines("access.jsonl", atLeast: count)[count - 1]
            }
            func summary(_ line: Document) -> String {
                ["kind", "method", "host", "status", "refusal"]
                    .map { line[$0].text ?? line[$0].number?.description ?? "-" }.joined(separator: " ")
            }
            _ = try gateway.connect("closed.test:443")
            #expect(try summary(nextLine()) == "tunnel CONNECT closed.test 403 denied")
            _ = try gateway.connect("down.test:443")
            #expect(try summary(nextLine()) == "tunnel CONNECT down.test 502 connection-refused")
            _ = try gateway.connect("silent.test:443")
            let timedOut = try nextLine()
            #expect(summary(timedOut) == "tunnel CONNECT silent.test 504 connection-timeout")
            #expect(timedOut["handshake_ms"].number ?? 0 >= 300)
            _ = try gateway.connect("no-port.test")
            #expect(try summary(nextLine()) == "tunnel CONNECT - 400 bad-request")
            _ = try gateway.curl("https://a.test/", trusting: "root.pem")
            #expect(try summary(nextLine()) == "tunnel CONNECT a.test 200 ca-refused")
            _ = try gateway.tunnel()
            #expect(try summary(nextLine()) == "tunnel CONNECT a.test 200 -")
            do {
                let wire = try gateway.begin()
                try origin.note("asked")
                withExtendedLifetime(wire) {}
            }
            #expect(try summary(nextLine()) == "request GET a.test - -")
        }
    }

    @Test func aTokenCallHasALineAndCountsAsAUseOfItsIdentity() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let server = try lab.origin(
                .init(serving: lab.root.server("auth.test"), clientsFrom: lab.root),
                script: #"body(); respond('{"access_token": "made-up", "token_type": "Bearer"}')"#)
            let gateway = try lab.gateway(
                identities: ["qwac": lab.root.issue("qwac", as: .client)],
                """
                credentials: {bank: {type: oauth2, token_url: "https://auth.test/token?tenant=7", client_id: acme}}
                hosts:
                  a.test: {connect_to: \(origin.address), identity: qwac, credential: bank}
                  auth.test: {connect_to: \(server.address)}
                \(Self.setting)
                """)
            #expect(try gateway.fetch().status == 200)
            let lines = try lab.jsonLines("access.jsonl", atLeast: 2)
            #expect(
                ["kind", "host", "path", "identity"].map { lines[0][$0].text } == [
                    "gateway", "auth.test", "/token", "qwac",
                ])
            #expect(lines[0]["status"].number == 200)
            #expect(phases(in: lines[0]) == ["wait", "connect", "handshake", "response"])
            #expect(lines[1]["credentials"].items.map(\.text) == ["bank"])
            try gateway.stop()
            #expect(try gateway.succeed(["usage", "--identity", "qwac"]).contains("auth.test:443  gateway"))
        }
    }
}
