import HTTP
import Support

@testable import Sidecar

extension Harness {
    /// The first byte is the size of the pieces in which the rest arrives, which must make no difference. The
    /// gateway must then read the caller's own requests, each with the sidecar's login and no other.
    static let loginFilter = Harness(
        name: "login-filter",
        seeds: [
            "\u{1}GET http://a/ HTTP/1.1\r\nHost: a\r\nproxy-authorization: x\r\n\r\n\r\nCONNECT a:1 HTTP/1.1\r\n\r\n\u{16}\u{3}",
            "\u{7}PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\n\r\n\r\nGET / HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\n\r\nx",
            "\u{2}POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\nhi\r\n0\r\nX: 1\r\n\r\nGET / HTTP/1.0\r\n\r\n",
        ].map(\.latin1)
    ) { input in
        guard let size = input.first.map(Int.init), size > 0 else { return false }
        let stream = input.after(1)
        let sent = Requests(in: stream)
        for login in ["Bearer sidecar", nil] {
            let filter = LoginFilter { login }
            let whole = Filtered(stream, by: filter, inPiecesOf: stream.count).forwarded
            precondition(whole == Filtered(stream, by: filter, inPiecesOf: size).forwarded)
            let received = whole.withUnsafeBytes { Requests(in: $0) }
            precondition(received.heads == sent.heads)
            precondition(received.bodies == sent.bodies)
            precondition(received.tunnelled == sent.tunnelled)
            precondition(received.logins.allSatisfy { $0 == login.map { Array($0.utf8) } })
        }
        return !sent.heads.isEmpty
    }
}

/// The requests in a stream, up to the first that is malformed or unfinished.
private struct Requests {
    /// As they would be forwarded, and so without their logins.
    var heads: [[UInt8]] = []
    var logins: [[UInt8]?] = []
    var bodies: [[UInt8]] = []
    /// What follows a CONNECT or an upgrade.
    var tunnelled: [UInt8] = []

    init(in stream: Bytes) {
        var rest = stream
        while true {
            while rest.starts(with: "\r\n".utf8) { rest = rest.after(2) }
            guard let bytes = section(of: rest, limit: .max),
                let head = try? RequestHead(bytes, limits: LoginFilter.limits)
            else { return }
            rest = rest.after(bytes.count)
            heads.append(Array(head.authority) + written { head.write(to: &$0, edits: RequestEdits()) })
            logins.append(head.proxyAuthorization.map { Array($0) })
            if head.method == .connect || head.opensWebSocket {
                tunnelled = Array(rest)
                return
            }
            guard let length = Self.lengthOfBody(in: rest, after: head) else { return }
            bodies.append(Array(rest.first(length)))
            rest = rest.after(length)
        }
    }

    private static func lengthOfBody(in bytes: Bytes, after head: RequestHead) -> Int? {
        var decoder = BodyDecoder(after: head, limits: LoginFilter.limits)
        var rest = bytes
        while true {
            switch try? decoder.next(from: &rest) {
            case .data: continue
            case .end: return bytes.count - rest.count
            case .needsMore, nil: return nil
            }
        }
    }
}
