import Foundation
import PKI
import Support
import TestSupport
import Testing

struct SpanTests {
    private static let parent = "00f067aa0ba902b7"

    private func traceID(_ digit: Int) -> String { String(repeating: "\(digit)", count: 32) }

    private func header(_ digit: Int, flags: String = "01") -> String {
        "traceparent: 00-\(traceID(digit))-\(Self.parent)-\(flags)"
    }

    private func collector(in lab: Lab, script: String = "body(); respond('{}')") throws -> Origin {
        try lab.origin(.init(serving: lab.root.server("otel.test")), script: script)
    }

    private func spans(in posts: some Sequence<Message>, _ lab: Lab) throws -> [Document] {
        let paths = [".tools/bin/python", "Tests/Peers/otlp_spans.py"].map { Project.root.resolving($0).text }
        let read = try lab.scratch.run(
            paths, input: Array(posts.map(\.utf8Body).joined(separator: "\n").utf8))
        guard read.status == 0 else { throw Problem("\(read)") }
        return try Document(parsing: read.output).items
    }

    @Test func aCallersTraceIsContinuedAsItSamplesWithNoQueryAndNoSecret() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let collector = try collector(in: lab)
            let gateway = try lab.gateway(
                secrets: ["psp/live": "made-up-secret"],
                """
                credentials: {live: {type: header, secret: psp/live}}
                hosts:
                  a.test: {connect_to: \(origin.address), credential: live, requests: [{paths: [/pay]}]}
                  otel.test: {connect_to: \(collector.address)}
                monitoring: {traces: "https://otel.test", access_log: access.jsonl}
                """)
            #expect(
                try gateway.call("POST /pay?card=41114111x", fields: [header(1)], body: "10").status == 200)
            #expect(try gateway.call("GET /pay", fields: [header(2, flags: "00")]).status == 200)
            #expect(try gateway.call("GET /closed", fields: [header(3)]).status == 403)
            #expect(try gateway.call("MADEUP /pay").status == 200)
            try gateway.stop()

            let posts = try collector.requests()
            #expect(Set(posts.map(\.line)) == ["POST /v1/traces HTTP/1.1"])
            #expect(!posts.contains { $0.body.contains("41114111x") || $0.body.contains("made-up-secret") })
            let all = try spans(in: posts, lab)
            let calls = all.filter { $0["kind"].text == "SPAN_KIND_CLIENT" }
            try #require(calls.map { $0["name"].text } == ["POST", "GET", "HTTP"])
            #expect(calls.map { $0["parent"].text } == [Self.parent, Self.parent, ""])
            #expect(calls[0]["trace"].text == traceID(1))
            #expect(calls[0]["status"].text == "STATUS_CODE_UNSET")
            #expect(calls[0]["attributes"]["url.full"].text == "https://a.test/pay")
            #expect(calls[0]["attributes"]["http.response.status_code"].number == 200)
            #expect(calls[0]["attributes"]["pingate.wait_ms"].number != nil)
            let children = all.filter { $0["parent"].text == calls[0]["id"].text }
            #expect(children.map { $0["name"].text } == ["connect", "handshake"])
            #expect(calls[1]["status"].text == "STATUS_CODE_ERROR")
            #expect(calls[1]["attributes"]["error.type"].text == "request-denied")

            let logged = try lab.jsonLines("access.jsonl", atLeast: 4).map { $0["trace_id"].text }
            #expect(logged == [traceID(1), traceID(2), traceID(3), calls[2]["trace"].text])
            let violation = try Document(parsing: gateway.succeed(["violations", "--json"]))
            #expect(violation["trace_id"].text == traceID(3))
            #expect(try origin.requests().first?.fields.contains(header(1)) == true)
        }
    }

    @Test func aRuleChoosesWhatThePartnerSees() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(.init(serving: lab.root.server("a.test", "b.test")))
            let collector = try collector(in: lab)
            let gateway = try lab.gateway(
                """
                hosts:
                  a.test: {connect_to: \(origin.address), traceparent: replace}
                  b.test: {connect_to: \(origin.address), traceparent: remove}
                  otel.test: {connect_to: \(collector.address)}
                monitoring: {traces: "https://otel.test"}
                """)
            for host in ["a.test", "b.test"] {
                try gateway.curl("-H", header(1), "-H", "TraceState: corp=1", "https://\(host)/")
            }
            try gateway.stop()
            let span = try #require(spans(in: collector.requests(), lab).first?["id"].text)
            let seen = try origin.requests()
            #expect(seen.map { $0["traceparent"] } == ["00-\(traceID(1))-\(span)-01", nil])
            #expect(seen.map { $0["tracestate"] } == ["corp=1", nil])
        }
    }

    @Test func aReloadTurnsItOnAndACollectorThatFailsIsTriedAgain() async throws {
        try await Lab.run { lab in
            let collector = try collector(
                in: lab, script: "body(); respond('{}', 503 if connection + number == 0 else 200)")
            let rules = """
                hosts: {otel.test: {connect_to: \(collector.address)}, a.test: {connect_to: "127.0.0.1:\(try lab.reservePort())"}}
                """
            let gateway = try lab.gateway(rules)
            #expect(try gateway.reload(rules + "\nmonitoring: {traces: \"https://otel.test\"}"))
            #expect(try gateway.connect().status == 502)
            try gateway.waitForLog("sink-recovered")
            let sent = try spans(in: collector.requests().dropFirst(), lab)
            #expect(sent.map { $0["name"].text } == ["CONNECT", "connect"])
            #expect(sent.first?["attributes"]["error.type"].text == "connection-refused")
        }
    }

    @Test func aViolationWhileTheTunnelOpensIsInTheTraceOfItsFirstRequest() async throws {
        try await Lab.run { lab in
            let impostor = try lab.origin(.init(serving: Issued.root("Stranger").server("a.test")))
            let gateway = try lab.gateway(
                """
                hosts:
                  a.test: {connect_to: [\(impostor.address), \(lab.origin().address)]}
                  otel.test: {connect_to: \(collector(in: lab).address)}
                monitoring: {traces: "https://otel.test", access_log: access.jsonl}
                """)
            #expect(try gateway.fetch().status == 200)
            try gateway.stop()
            let logged = try #require(lab.jsonLines("access.jsonl", atLeast: 1).first?["trace_id"].text)
            let violation = try Document(parsing: gateway.succeed(["violations", "--json"]))
            #expect(violation["trace_id"].text == logged)
        }
    }

    @Test func aViolationHasTheCallersTraceWithNothingConfigured() async throws {
        try await Lab.run { lab in
            let gateway = try lab.gateway(
                "hosts: {a.test: {connect_to: \(lab.origin().address), requests: [{paths: [/pay]}]}}")
            #expect(try gateway.call("PUT /closed", fields: [header(1)]).status == 403)
            try gateway.stop()
            let violation = try Document(parsing: gateway.succeed(["violations", "--json"]))
            #expect(violation["trace_id"].text == traceID(1))
            let rows = try gateway.succeed(["violations", "--csv"]).split(whereSeparator: \.isNewline)
            #expect(
                rows.map { $0.split(separator: ",").suffix(2) } == [["method", "path"], ["PUT", "/closed"]])
        }
    }
}
