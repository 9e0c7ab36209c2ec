import Proxy
import Support
import Testing

@testable import Sidecar

struct LoginFilterTests {
    /// What goes on when the stream arrives in pieces of that size. The login is a count of the requests.
    private func filtered(_ stream: String, inPiecesOf size: Int) -> String {
        var count = 0
        var filter = LoginFilter {
            count += 1
            return "Bearer \(count)"
        }
        var unsent = Array(stream.utf8)[...]
        var waiting: [UInt8] = []
        var output: [UInt8] = []
        while true {
            switch waiting.withUnsafeBytes({ filter.step(for: $0) }) {
            case .forward(let bytes, let length):
                output += bytes
                waiting.removeFirst(length)
            case .wait where !unsent.isEmpty:
                waiting += unsent.prefix(size)
                unsent = unsent.dropFirst(size)
            case .finish: return String(decoding: output + waiting + unsent, as: UTF8.self)
            case .wait, .answer: return String(decoding: output, as: UTF8.self)
            }
        }
    }

    @Test(arguments: [1, 7, 4096]) func eachRequestGetsTheLoginAndNoBodyOrTunnelDoes(size: Int) {
        let lookalike = "GET http://a.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n"
        let post = "POST http://a.test/ HTTP/1.1\r\nHost: a.test\r\n"
        let length = lookalike.utf8.count
        let requests = [
            (post + "Content-Length: \(length)\r\n", lookalike),
            (
                post + "Transfer-Encoding: chunked\r\n",
                "\(String(length, radix: 16));x=y\r\n\(lookalike)\r\n0\r\nA: b\r\n\r\n"
            ),
            ("GET http://a.test/ HTTP/1.1\r\nhOST:  a.test\r\n", ""),
            ("CONNECT a.test:80 HTTP/1.1\r\nHost: a.test:80\r\n", lookalike),
        ]
        let sent = requests.map { head, body in "\r\n\(head)proxy-AUTHORIZATION: Basic eDp5\r\n\r\n\(body)" }
        let wanted = zip(1..., requests).map { "\($1.0)Proxy-Authorization: Bearer \($0)\r\n\r\n\($1.1)" }
        #expect(filtered(sent.joined(), inPiecesOf: size) == wanted.joined())
    }

    @Test(arguments: [
        "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n", "A: b\nC: d\r\n", "A: b\r\n c\r\n",
    ])
    func aHeadThatCouldBeReadInTwoWaysGetsNoLogin(fields: String) {
        let request = "POST http://a.test/ HTTP/1.1\r\nHost: a.test\r\n\(fields)\r\n"
        #expect(filtered(request, inPiecesOf: 4096) == request)
    }
}
