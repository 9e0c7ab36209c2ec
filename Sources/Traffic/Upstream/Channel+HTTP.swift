import EventLoop
import HTTP
import Policy
import Support
import TLS

extension MessageLimits {
    package init(_ limits: Limits) {
        self.init(headBytes: limits.headerBytes, fieldCount: limits.headerCount)
    }
}

extension Channel {
    package func write(_ data: Bytes, framed framing: Framing) {
        framing.writePrefix(forData: data.count, to: &output)
        write(data)
        framing.writeSuffix(to: &output)
    }

    /// Runs `serve` as a task for each connection to a listener, for small servers written as linear code.
    @discardableResult
    package static func accept(
        from listener: Socket, on loop: EventLoop, serve: @escaping (Channel) async -> Void
    ) throws(SystemError) -> Acceptor {
        try Acceptor(listener, on: loop) { socket, _ in
            guard let channel = try? Channel(socket, on: loop) else { return }
            loop.spawn { await serve(channel) }
        }
    }

    /// Waits, without a delegate, for the head of a request. Nil if the input or the time ends first.
    package func requestHead(limits: MessageLimits) async throws(MessageError) -> RequestHead? {
        try await section(limit: limits.headBytes, .strict) { bytes throws(MessageError) in
            try RequestHead(bytes, limits: limits)
        }
    }

    /// The same, for the answer to a CONNECT.
    func responseHead(limits: MessageLimits) async throws(MessageError) -> ResponseHead? {
        try await section(limit: limits.headBytes, .repairing) { bytes throws(MessageError) in
            try ResponseHead(bytes, answering: .connect, limits: limits)
        }
    }

    private func section<Head>(
        limit: Int, _ strictness: Strictness, parse: (Bytes) throws(MessageError) -> Head
    )
        async throws(MessageError) -> Head?
    {
        var scanner = SectionScanner(strictness)
        return try await read { bytes throws(MessageError) in
            guard let length = try scanner.length(in: bytes, limit: limit) else { return nil }
            return (try parse(bytes.first(length)), length)
        }
    }
}
