import Foundation
import Support
import TestSupport
import Testing

/// What docs/card-data.md says can and cannot reach a log.
struct CardDataTests {
    @Test func onlyThePathOfARequestIsEverWrittenDown() async throws {
        try await Lab.run { lab in
            let card = "4111111111111111"
            let origin = try lab.origin()
            let gateway = try lab.gateway(
                """
                hosts: {a.test: {connect_to: \(origin.address), requests: [{paths: [/pay]}]}}
                monitoring: {access_log: access.jsonl, file: violations.jsonl}
                """)
            for path in ["/pay", "/cards/in-the-path"] {
                try gateway.curl(
                    "https://a.test\(path)?pan=\(card)", "--data", card, "--header", "Authorization: \(card)",
                    "--header", "X-Original-URL: /pay?\(card)", "--cookie", "pan=\(card)",
                    "--header", "traceparent: \(card)", "--header", "tracestate: pan=\(card)")
            }
            for head in ["GET /?\(card) \(card)\r\n", "GET / HTTP/1.1\r\nHost: a.test\r\n\(card)\r\n"] {
                let wire = try gateway.tunnel()
                try wire.send(head + "\r\n")
                #expect(try wire.head().status == 400)
            }
            #expect(try origin.requests().map(\.body) == [card])
            try gateway.stop()
            try lab.scratch.write("server.log", gateway.logText)

            #expect(try lab.scratch.run(["grep", "-rl", card, "."]).output.isEmpty)
            let withPath = try lab.scratch.run(["grep", "-rl", "in-the-path", "."]).output
            for file in ["access.jsonl", "server.log", "state/journal/"] { #expect(withPath.contains(file)) }
        }
    }
}
