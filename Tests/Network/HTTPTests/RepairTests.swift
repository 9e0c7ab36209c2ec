import HTTP
import Support
import Testing

/// What becomes of a response that is untidy.
struct RepairTests {
    private func passedOn(_ raw: String, to method: RequestHead.Method = .other) throws -> String {
        let head = try response(raw, to: method)
        return text { head.write(to: &$0, for: .http11, keepingAlive: true) }
    }

    @Test(arguments: [
        ("X: a\u{1}b\u{0}c\u{7F}", "X: a b c\r\n"), ("X: a\rb", "X: a b\r\n"), ("X \t: 7", "X: 7\r\n"),
        ("X: a;\r\n\t b\r\n c", "X: a; b c\r\n"), ("X: 1\nY: 2", "X: 1\r\nY: 2\r\n"),
        ("X: a,\r\n Content-Length, b", "X: a, Content-Length, b\r\n"),
        ("Content-Length-Before: \u{1}9", "Content-Length-Before: 9\r\n"),
        ("X: 1\r\nno colon\r\n nor here", "X: 1\r\n"), ("Bad Name: 1", ""), (": nameless", ""), (" X: 1", ""),
    ])
    func anUntidyFieldIsRepairedOrDropped(untidy: String, clean: String) throws {
        #expect(
            try passedOn("HTTP/1.1 200 OK\r\n\(untidy)\r\nContent-Length: 4\r\n\r\n")
                == "HTTP/1.1 200 OK\r\n\(clean)Content-Length: 4\r\n\r\n")
    }

    @Test(arguments: ["HTTP/1.1  200 All well", "HTTP/1.1\t200\tAll well", "HTTP/1.1 200 All\u{1}well"])
    func anUntidyStatusLineIsRepaired(line: String) throws {
        #expect(
            try passedOn("\(line)\r\nContent-Length: 4\r\n\r\n")
                == "HTTP/1.1 200 All well\r\nContent-Length: 4\r\n\r\n")
    }

    @Test func aConnectionIsNotUsedAgainAfterBareLineFeeds() throws {
        #expect(try !response("HTTP/1.1 200 OK\nContent-Length: 4\n\n").keepsAlive)
        #expect(try response("HTTP/1.1 200 OK\r\nX : 1\r\nContent-Length: 4\r\n\r\n").keepsAlive)
    }

    @Test(
        arguments: ["Content-Length", "Transfer-Encoding"],
        [
            "NAME : VALUE", "NAME:\r\n VALUE", "NAME: VALUE\r\n more", "NAME: VALUE\u{0}", "NAME\u{1}: VALUE",
            " NAME: VALUE", "X: a\r\n NAME: VALUE", "X: a\rNAME: VALUE", "NAME VALUE",
        ])
    func whatFramesTheBodyIsNeverRepaired(name: String, pattern: String) {
        let lines = pattern.replacing("NAME", with: name)
            .replacing("VALUE", with: name == "Content-Length" ? "4" : "chunked")
        let error = #expect(throws: MessageError.self) { try response("HTTP/1.1 200 OK\r\n\(lines)\r\n\r\n") }
        #expect(error?.reason.contains(name) == true)
    }

    @Test(arguments: [
        "Proxy-Status: cdn,\r\n pingate", "Proxy-Status:\n\tPinGate", "Proxy-Status : pingate",
        "Proxy-Status: \u{1}pingate", " Proxy-Status: pingate", "Proxy-Status\r\n : pingate",
    ])
    func noRepairLetsAnOriginSpeakAsTheGateway(lines: String) throws {
        #expect(try passedOn("HTTP/1.1 204 None\r\n\(lines)\r\n\r\n") == "HTTP/1.1 204 None\r\n\r\n")
    }

    @Test(arguments: ["Transfer-Encoding: chunked", "Content-Length: 4", "Content-Length: none"])
    func aResponseWithoutABodyAnnouncesNone(field: String) throws {
        #expect(try passedOn("HTTP/1.1 103 Soon\r\n\(field)\r\n\r\n") == "HTTP/1.1 103 Soon\r\n\r\n")
        #expect(try passedOn("HTTP/1.1 204 None\r\n\(field)\r\n\r\n") == "HTTP/1.1 204 None\r\n\r\n")
        #expect(try !response("HTTP/1.1 204 None\r\n\(field)\r\n\r\n").keepsAlive)
    }

    @Test func theLengthOfAResourceIsKept() throws {
        let fields = "Transfer-Encoding: chunked\r\nContent-Length: 4\r\n\r\n"
        #expect(
            try passedOn("HTTP/1.1 304 Same\r\n\(fields)") == "HTTP/1.1 304 Same\r\nContent-Length: 4\r\n\r\n"
        )
        #expect(
            try passedOn("HTTP/1.1 200 OK\r\n\(fields)", to: .head)
                == "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n")
        #expect(try response("HTTP/1.1 204 None\r\nContent-Length: 0\r\n\r\n").keepsAlive)
    }

    @Test(arguments: ["X-Key: a\u{1}b", "X-Key : b"]) func aRequestsBadFieldIsNamed(line: String) {
        let error = #expect(throws: MessageError.self) { try request("GET / HTTP/1.0\r\n\(line)\r\n\r\n") }
        #expect(error?.reason.contains("X-Key") == true)
    }
}
