import HTTP
import Support
import TestSupport
import Testing

struct HeadTests {
    /// A query may hold a secret, and the path goes to the log.
    @Test func aPathEndsAtTheQuestionMarkWhateverFollowsIt() throws {
        let head = try request("GET /a?\u{CC}\u{81}key=1 HTTP/1.1\r\nHost: a\r\n\r\n")
        #expect(head.path == "/a")
        #expect(head.query == "\u{301}key=1")
    }

    @Test func aRequestLeavesAsItCameButForHopByHopFields() throws {
        let head = try request(
            "POST https://a.test:8443?q=1 HTTP/1.1\r\nhOsT:  a.test:8443 \r\nX-Odd:\t\u{E9}\r\nConnection: X-Hop, Content-Length\r\n"
                + "X-Hop: 1\r\nProxy-Authorization: secret\r\nTE: gzip, Trailers\r\nContent-Length: 007\r\nX-Odd: \r\n\r\n"
        )
        #expect(head.form == .absolute(.https))
        #expect(head.framing == .length(7))
        #expect(!head.isReplayable)
        #expect(Array(head.authority) == bytes("a.test:8443"))
        #expect(
            text { head.write(to: &$0, edits: RequestEdits()) }
                == "POST /?q=1 HTTP/1.1\r\nhOsT:  a.test:8443 \r\nX-Odd:\t\u{E9}\r\nContent-Length: 007\r\nX-Odd: \r\n"
                + "TE: trailers\r\nConnection: TE\r\n\r\n")
    }

    @Test(arguments: [
        "Content-Length: 1\r\nContent-Length: 1", "Content-Length: 1, 1", "Content-Length: +1",
        "Content-Length:",
        "Content-Length: 9999999999999999999", "Content-Length: 1\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: chunked\r\nContent-Length: 1", "Transfer-Encoding: gzip, chunked",
        "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked", "Transfer-Encoding: \u{B}chunked",
        "Transfer-Encoding : chunked", "X: 1\r\n folded", "X: a\rb", "X: a\u{0}b", "X: 1\nY: 2", ": nameless",
        "Host: b",
    ])
    func whatTwoParsersCouldReadDifferentlyIsRefused(fields: String) {
        #expect(throws: MessageError.self) { try request("POST / HTTP/1.1\r\nHost: a\r\n\(fields)\r\n\r\n") }
    }

    @Test(arguments: [
        "GET  / HTTP/1.1", "GET / HTTP/1.1 ", "GET /", "GET", " GET / HTTP/1.1", "GET / http/1.1",
        "GET / HTTP/2.0",
        "GET * HTTP/1.1", "GET ftp://a/ HTTP/1.1", "GET https://u:p@a/ HTTP/1.1", "GET /\u{7F} HTTP/1.1", "",
    ])
    func aMalformedRequestLineIsRefused(line: String) {
        #expect(throws: MessageError.self) { try request("\(line)\r\nHost: a\r\n\r\n") }
    }

    @Test func exactlyTheTokenCharactersMayNameAField() {
        let allowed = (0...255).map(Unicode.Scalar.init).filter { (scalar: Unicode.Scalar) in
            scalar != ":" && (try? request("GET / HTTP/1.0\r\nx\(scalar)x: 1\r\n\r\n")) != nil
        }
        #expect(
            String(String.UnicodeScalarView(allowed))
                == "!#$%&'*+-.0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ^_`abcdefghijklmnopqrstuvwxyz|~")
    }

    /// Values are scanned a word at a time, so a byte's place in the word must not matter.
    @Test(arguments: 1...17) func onlyControlCharactersAreRefusedInAValue(place: Int) {
        let refused = (0...255).filter { (byte: UInt8) in
            let value = String(repeating: "x", count: place) + "\(Unicode.Scalar(byte))" + "\u{FF}  yyyyyyyy"
            return (try? request("GET / HTTP/1.0\r\nX: \(value)\r\n\r\n")) == nil
        }
        #expect(refused == Array(0...8) + Array(10...31) + [127])
    }

    @Test func limitsAreAnswered431() {
        let many = String(repeating: "X: 1\r\n", count: 11)
        let long = "X: " + String(repeating: "x", count: 1024)
        for fields in [many + "\r\n", long] {
            #expect(
                #expect(throws: MessageError.self) { try request("GET / HTTP/1.0\r\n\(fields)") }?.status
                    == 431)
        }
    }

    @Test func aResponsesFramingDependsOnItsRequestAndStatus() throws {
        #expect(try response("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n", to: .head).framing == .empty)
        #expect(try response("HTTP/1.1 304\r\nTransfer-Encoding: chunked\r\n\r\n").framing == .empty)
        let open = try response("HTTP/1.0 200 Fine\r\nKeep-Alive: max=3, Timeout=5\r\n\r\n")
        #expect(open.framing == .untilClose)
        #expect(!open.keepsAlive)
        #expect(open.keepAliveTimeout == .seconds(5))
        #expect(
            text { open.write(to: &$0, for: .http11, keepingAlive: true) }
                == "HTTP/1.1 200 Fine\r\nTransfer-Encoding: chunked\r\n\r\n")
    }

    @Test func aResponseMayRepeatItsLengthButNotContradictIt() throws {
        let repeated = try response("HTTP/1.1 200 OK\r\nContent-Length: 5\r\nContent-Length: 5\r\n\r\n")
        #expect(
            text { repeated.write(to: &$0, for: .http11, keepingAlive: true) }
                == "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n")
        #expect(throws: MessageError.self) {
            try response("HTTP/1.1 200 OK\r\nContent-Length: 5\r\nContent-Length: 6\r\n\r\n")
        }
    }

    /// Whatever survives mutation is written in a form that reads back the same.
    @Test func whatIsAcceptedMeansTheSameToTheNextHop() throws {
        var random = SeededGenerator(seed: 9112)
        let seeds = [
            "POST http://a/b HTTP/1.1\r\nHost: a\r\nContent-Length: 12\r\nConnection: x, close\r\nx: y\r\n\r\n",
            "PUT /b HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\nTE: trailers\r\n\r\n",
            "HTTP/1.1 200 OK\r\nContent-Length: 3\r\nKeep-Alive: timeout=9\r\n\r\n",
        ]
        var accepted = 0
        for round in 0..<6000 {
            var scalars = Array(seeds[round % seeds.count].unicodeScalars)
            for _ in 0...round % 3 {
                let place = Int.random(in: scalars.indices, using: &random)
                let others = Array(" \t\r\n:,0/?\u{0}\u{FF}".unicodeScalars).shuffled(using: &random)
                scalars.replaceSubrange(
                    place..<place + .random(in: 0...1, using: &random),
                    with: others.prefix(.random(in: 0...2, using: &random)))
            }
            let raw = String(String.UnicodeScalarView(scalars))
            if let head = try? request(raw) {
                accepted += 1
                #expect(
                    try request(text { head.write(to: &$0, edits: RequestEdits(host: "a")) }).framing
                        == head.framing)
            } else if let head = try? response(raw) {
                accepted += 1
                #expect(
                    try response(text { head.write(to: &$0, for: .http11, keepingAlive: true) }).framing
                        == head.framing(for: .http11))
            }
        }
        #expect(accepted > 500)
    }
}
