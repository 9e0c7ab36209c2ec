import Support
import TestSupport
import Testing

/// Messages that are unusual in HTTP/2, or that change version on their way.
@Suite struct HTTP2MessageTests {
    private static let ok = #"[":status", "200"]"#

    /// The answer to an HTTP/1.1 caller when the origin sends these frames.
    private static func answer(from gateway: Gateway, frames: String, asking fields: String = "") throws
        -> Message
    {
        try gateway.wire().exchange(
            "POST https://a.test/frames HTTP/1.1\r\nHost: a.test\r\n\(fields)"
                + "Content-Length: \(frames.utf8.count + 2)\r\n\r\n[\(frames)]")
    }

    @Test func untidyFieldsOfAResponseAreRepairedOrDropped() async throws {
        try await Lab.run { lab in
            let fields = #"""
                ["a", " 1 "], ["b", "2\u0001\r\nc: 3"], ["Upper", "4"], ["d ", "5"], ["bad name", "6"], ["", "7"],
                ["connection", "keep-alive"], ["upgrade", "h2"], ["proxy-status ", "\u0000pingate"],
                ["content-length", "4 "]
                """#
            let answer = try Self.answer(
                from: lab.gateway(to: HTTP2Origin(in: lab)), frames: #"[\#(Self.ok), \#(fields)], "paid""#)
            #expect(answer.body == "paid")
            #expect(answer.fields == ["a: 1", "b: 2   c: 3", "Upper: 4", "d: 5", "content-length: 4"])
        }
    }

    @Test func aResponseWhoseFramingIsInDoubtIsRefusedForItsCause() async throws {
        try await Lab.run { lab in
            let gateway = try lab.gateway(to: HTTP2Origin(in: lab))
            let causes = [
                #"[\#(Self.ok), ["content-length ", "4"]], "paid""#: "Content-Length",
                #"[\#(Self.ok), ["content-length", "4"], ["content-length", "5"]], "paid""#: "Content-Length",
                #"[\#(Self.ok), ["content-length", "4"]]"#: "shorter than its Content-Length",
                #"[\#(Self.ok), ["transfer-encoding", "chunked"]], "paid""#: "Transfer-Encoding",
                #"[\#(Self.ok), [":status", "500"]]"#: ":status",
                #"[["a", "1"]], "paid""#: ":status",
                #"[["a", "1"]]"#: "without a final head",
                #"[[":status", "103"]]"#: "without a final head",
                #"[[":status", "101"]], "paid""#: "101",
                "2147483647": "so the gateway",
            ]
            for (frames, cause) in causes {
                let answer = try Self.answer(from: gateway, frames: frames)
                #expect(answer.line == "HTTP/1.1 502 bad-response", "\(frames)")
                #expect(answer.body.contains(cause), "\(frames)")
            }
        }
    }

    @Test func aBodyThatBreaksItsFramingIsCut() async throws {
        try await Lab.run { lab in
            let gateway = try lab.gateway(to: HTTP2Origin(in: lab))
            for frames in [
                #"[\#(Self.ok), ["content-length", "2"]], "paid""#,
                #"[\#(Self.ok), ["content-length", "9"], ["trailer", "a"]], "paid", [["a", "1"]]"#,
                #"[\#(Self.ok)], "pa", [\#(Self.ok)], "id""#, #"[\#(Self.ok)], "pa", [["a", "1"]], "id""#,
            ] {
                #expect(throws: Wire.Cut.self, "\(frames)") { try Self.answer(from: gateway, frames: frames) }
            }
        }
    }

    @Test func aResponsesTrailersSurviveItsLength() async throws {
        try await Lab.run { lab in
            let gateway = try lab.gateway(to: HTTP2Origin(in: lab))
            let rest = #""ok", [["x-outcome", "failed "]]"#
            let head = #"\#(Self.ok), ["content-length", "2"]"#
            for answer in [
                try Self.answer(from: gateway, frames: #"[\#(head), ["trailer", "x-outcome"]], \#(rest)"#),
                try Self.answer(from: gateway, frames: "[\(head)], \(rest)", asking: "TE: trailers\r\n"),
            ] {
                #expect(answer["Content-Length"] == nil)
                #expect(answer.body == "ok")
                #expect(answer.trailers == ["x-outcome: failed"])
            }
        }
    }

    @Test func aRequestsTrailersSurviveItsLength() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let code = """
                stream = caller.open("/", [("content-length", "2"), ("trailer", "x-sum")], method="POST")
                caller.h2.send_data(stream.number, b"hi")
                caller.h2.send_headers(stream.number, [("x-sum", "7")], end_stream=True)
                print(caller.finish(stream).body.decode())
                """
            #expect(try lab.gateway(to: origin).http2(code) == "hi")
            let request = try #require(origin.requests().first)
            #expect(request["Content-Length"] == nil)
            #expect(request.trailers == ["x-sum: 7"])
        }
    }

    @Test func aCallersValuesAreTrimmedButNotItsLength() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let code = #"""
                print(caller.get("/", [("x-key", "\t1 "), ("cookie", "a=1 "), ("cookie", " b=2")]).status)
                print(caller.get("/", [("content-length", "5 ")]).reset)
                print(b"x-key" in caller.get("/", [("x-key", "a\x01b")]).body)
                """#
            #expect(try lab.gateway(to: origin).http2(code) == "200\n1\nTrue")
            #expect(
                try origin.requests().map(\.fields) == [["Host: a.test", "x-key: 1", "cookie: a=1; b=2"]])
        }
    }

    @Test func aRaisedHeaderLimitHoldsForAllButOneHugeField() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin()
            let code = """
                print(caller.get("/", [(f"x-{n}", "Z" * 50000) for n in range(6)]).status)
                print(caller.get("/", [("x", "Z" * 70000)]).status)
                """
            #expect(try lab.gateway(to: origin, "limits: {header_bytes: 400000}").http2(code) == "200\n431")
            #expect(try origin.requests().map(\.fields.count) == [7])
        }
    }

    @Test func aGoAwayThatRequiresHTTP1IsObeyed() async throws {
        try await Lab.run { lab in
            let origin = try HTTP2Origin(in: lab)
            #expect(try lab.gateway(to: origin).tunnel().get("/http1-only").body == "old")
            #expect(try origin.events("h2").count == 1)
        }
    }

    @Test func anEarlyAnswerSaysThatTheConnectionWillClose() async throws {
        try await Lab.run { lab in
            let wire = try lab.gateway(to: HTTP2Origin(in: lab)).tunnel()
            #expect(try wire.get("/echo")["Connection"] == nil)
            let answer = try wire.exchange(
                "POST /reject HTTP/1.1\r\nHost: a.test\r\nContent-Length: 2\r\n\r\n")
            #expect(answer.status == 401)
            #expect(answer["Connection"] == "close")
        }
    }
}
