import Addresses
import EventLoop
import Support
import TLS

/// Asks a mail server for TLS (RFC 3207). The server then forgets all that was said, and waits for a new EHLO.
enum SMTPStartTLS {
    private static let ready = 220
    private static let completed = 250
    private static let closing = 421

    static func ask(on channel: Channel) async throws(StartTLSFailure) {
        let greeting = try await replyCode(on: channel)
        guard greeting == ready else { throw .turnedAway(answer: String(greeting)) }
        // The gateway has no name that a partner could look up, so it gives its address.
        let own = channel.socket.localAddress?.ip ?? .loopback
        try await send("EHLO [\(own.isV4 ? "" : "IPv6:")\(own)]", on: channel, expecting: completed)
        // It is asked for even if it was not listed, since there is no going on without it.
        try await send("STARTTLS", on: channel, expecting: ready)
    }

    private static func send(_ command: String, on channel: Channel, expecting wanted: Int)
        async throws(StartTLSFailure)
    {
        channel.write(Array("\(command)\r\n".utf8))
        let code = try await replyCode(on: channel)
        guard code != closing else { throw .turnedAway(answer: String(code)) }
        guard code == wanted else { throw .declined(answer: String(code)) }
    }

    private static func replyCode(on channel: Channel) async throws(StartTLSFailure) -> Int {
        let code = try await channel.read { bytes throws(StartTLSFailure) in
            try SMTPReply(bytes).map { ($0.code, $0.length) }
        }
        guard let code else { throw .ended(channel.end ?? .timedOut) }
        return code
    }
}

/// A reply of one line or more. Each begins with a code, and all but the last have a hyphen after it.
struct SMTPReply: Equatable {
    static let lengthLimit = 16 << 10

    let code: Int
    let length: Int

    /// Nil until all of it has come.
    init?(_ bytes: Bytes) throws(StartTLSFailure) {
        var rest = bytes.prefix(Self.lengthLimit)
        while let lineEnd = rest.firstIndex(of: UInt8(ascii: "\n")) {
            let line = rest[..<lineEnd]
            let digits = String(decoding: line.prefix(3), as: UTF8.self)
            guard let code = Int(digits), (200...599).contains(code) else { throw .malformed }
            if line.dropFirst(3).first != UInt8(ascii: "-") {
                self.code = code
                length = lineEnd + 1
                return
            }
            rest = rest[(lineEnd + 1)...]
        }
        guard bytes.count < Self.lengthLimit else { throw .malformed }
        return nil
    }
}
