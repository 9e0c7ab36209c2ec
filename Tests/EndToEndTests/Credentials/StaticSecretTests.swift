import Foundation
import PKI
import Support
import TestSupport
import Testing

struct StaticSecretTests {
    private static let key = "sk_live/4eC39HqLyjWDarjtT1zdp7dc"

    private func gateway(
        in lab: Lab, to origin: Origin, storing value: String = key + "\n",
        credential: String = "type: header, prefix: \"Bearer \"", rule: String = ""
    ) throws -> Gateway {
        try lab.gateway(
            secrets: ["psp/live": value],
            """
            credentials: {psp: {secret: psp/live, \(credential)}}
            hosts:
              a.test: {connect_to: \(origin.address), credential: psp, \(rule)}
              b.test: {connect_to: \(origin.address)}
            """)
    }

    @Test func theSecretReplacesTheCallersAndGoesToNoOtherHost() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(.init(serving: lab.root.server("a.test", "b.test")))
            let gateway = try gateway(in: lab, to: origin)
            let forged = [
                "authorization: one", "X-Other: kept", "AUTHORIZATION: two", "Connection: Authorization",
            ]
            #expect(try gateway.call("POST /pay", fields: forged, body: "10").body == "10")
            for version in ["--http1.1", "--http2"] {
                #expect(
                    try gateway.curl(version, "-H", "Authorization: mine", "https://a.test/").output == "ok")
            }
            #expect(try gateway.curl("https://b.test/").output == "ok")
            let seen = try origin.requests().map {
                $0.fields.filter { $0.lowercased().hasPrefix("authorization") }
            }
            #expect(seen == Array(repeating: ["Authorization: Bearer \(Self.key)"], count: 3) + [[]])
            #expect(try origin.requests().first?["X-Other"] == "kept")
        }
    }

    @Test func aTrailerCannotStandInForTheHeader() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let wire = try gateway(in: lab, to: origin).begin(
                "POST /", fields: ["Transfer-Encoding: chunked"])
            #expect(try wire.exchange("1\r\nx\r\n0\r\nAuthorization: mine\r\nX-Sum: 1\r\n\r\n").body == "x")
            #expect(try origin.requests().first?.trailers == ["X-Sum: 1"])
        }
    }

    @Test func basicAndAnotherHeader() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: "respond(field('Authorization') or field('X-Api-Key'))")
            let gateway = try gateway(
                in: lab, to: origin, storing: "open sesame\r\n", credential: "type: basic, user: Aladdin")
            #expect(try gateway.call().body == "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==")
            let yaml = try lab.scratch.read("pingate.yaml").replacing(
                "basic, user: Aladdin", with: "header, header: X-Api-Key")
            try lab.scratch.write("pingate.yaml", yaml)
            #expect(try gateway.reload())
            #expect(try gateway.call().body == "open sesame")
        }
    }

    @Test func aChangedItemComesIntoUseAndABadOneIsRefused() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(script: "respond(field('Authorization'))")
            let gateway = try gateway(in: lab, to: origin, storing: "first")
            let kept = try gateway.tunnel()
            #expect(try kept.get("/").body == "Bearer first")
            try lab.succeed("keychain set psp/live", input: "second\n")
            try waitUntil("the new secret") { try kept.get("/").body == "Bearer second" }

            try lab.succeed("keychain set psp/live", input: "third\r\nX-Injected: 1")
            try gateway.expectUnavailable(gateway.call { $0.status != 200 }, "control character")
            try lab.succeed("keychain delete psp/live")
            try gateway.expectUnavailable(gateway.call { !$0.body.contains("control") }, "psp/live")
            #expect(
                try Set(origin.requests().map { $0["Authorization"] }) == ["Bearer first", "Bearer second"])
            #expect(!gateway.logText.contains("third"))
            #expect(try lab.command("check").errors.contains("pingate keychain set psp/live"))
        }
    }

    @Test func neverInCleartext() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(nil)
            let gateway = try gateway(in: lab, to: origin, rule: "transport: {cleartext: true}")
            try gateway.expectUnavailable(gateway.wire().get("http://a.test/"), "without TLS")
            #expect(try origin.sawNothing())
        }
    }

    @Test func neverPastAPinMismatchThatIsOnlyReported() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let stranger = try Issued.root("Stranger").certificate.pin
            let gateway = try gateway(
                in: lab, to: origin, rule: "pins: {ca: [\"\(stranger)\"], enforce: false}")
            for _ in 0..<2 { try gateway.expectUnavailable(gateway.fetch(), "report-only pins") }
            try gateway.stop()
            #expect(try origin.sawNothing())
        }
    }

    @Test func traceIsRefused() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let gateway = try gateway(in: lab, to: origin)
            try gateway.expectRefusal(gateway.call("TRACE /"), 403, .denied)
            #expect(try gateway.call("trace /").status == 403)
            #expect(try gateway.call("POST /", fields: ["X-HTTP-Method-Override: TRACE"]).status == 403)
            #expect(try gateway.curl("--http2", "-X", "TRACE", "https://a.test/").output.contains("denied"))
            try gateway.stop()
            #expect(try origin.sawNothing())
        }
    }

    @Test func anEchoedSecretIsMaskedAndNeverLogged() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(
                script: #"""
                    seen = field('Authorization')
                    if target == '/chunks':
                        send(f'HTTP/1.1 200 {seen}\r\nX-Seen: {seen}\r\nTransfer-Encoding: chunked\r\n\r\n')
                        for letter in f'event\n<{seen}>':
                            send(f'1\r\n{letter}\r\n')
                            if letter == '\n': wait('rest')
                        send(f'0\r\nX-Last: {seen}\r\n\r\n')
                    elif target == '/packed':
                        send(f'HTTP/1.1 200 OK\r\nContent-Encoding: {seen}\r\nContent-Length: 1\r\n\r\nx')
                    elif target == '/broken':
                        send(f'{seen}\r\n\r\n')
                    else:
                        respond(f'{field("Accept-Encoding")} {seen}')
                    """#)
            let gateway = try gateway(
                in: lab, to: origin, credential: "type: header, prefix: \"Bearer \", redact: true")
            let masked = "Bearer " + String(repeating: "*", count: Self.key.count)
            for version in ["--http1.1", "--http2"] {
                #expect(
                    try gateway.curl(version, "--compressed", "https://a.test/").output
                        == "identity \(masked)")
            }
            let wire = try gateway.begin("GET /chunks")
            let head = try wire.head()
            #expect(head.line == "HTTP/1.1 200 \(masked)")
            #expect(head["X-Seen"] == masked)
            #expect(try wire.chunk() == "event\n")
            try origin.release("rest")
            let rest = try wire.withBody(head)
            #expect(rest.body == "<\(masked)>")
            #expect(rest.trailers == ["X-Last: \(masked)"])

            for path in ["/packed", "/broken"] {
                let answer = try gateway.call("GET \(path)")
                #expect(answer.status == 502)
                #expect(!"\(answer)".contains(Self.key))
            }
            try gateway.stop()
            #expect(!gateway.logText.contains(Self.key))
            #expect(try lab.bytes(beneath: "state").range(of: Data(Self.key.utf8)) == nil)
        }
    }
}
