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
    package static func accept(
        from listener: Socket, on loop: EventLoop, serve: @escaping (Channel) async -> Void
    ) throws(SystemError) {
        _ = try Acceptor(listener, on: loop) { socket, _ in
            guard let channel = try? Channel(socket, on: loop) else { return }
            loop.spawn { await serve(channel) }
        }
    }

    /// Waits, without a delegate, for the head of a request. Nil if the input or the time ends first.
    package func requestHead(limits: MessageLimits) async throws(MessageError) -> RequestHead? {
        var scanner = SectionScanner()
        while true {
            if let length = try scanner.length(in: input.bytes, limit: limits.headBytes) {
                defer { discardInput(length) }
                return try RequestHead(input.bytes.first(length), limits: limits)
            }
            let seen = input.count
            guard (try? await wait { input.count > seen }) != nil else { return nil }
        }
    }
}
