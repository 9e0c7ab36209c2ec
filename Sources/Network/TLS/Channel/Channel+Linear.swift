import EventLoop
import Support

/// For linear code, on a channel without a delegate. Each wait gives up when the input or the time ends.
extension Channel {
    /// Two channels joined to each other. Each sees the other's reset as it would over TCP.
    package static func pair(on loop: EventLoop) throws(SystemError) -> (Channel, Channel) {
        let (one, other) = try Socket.pair()
        guard let first = try? Channel(one, on: loop) else {
            other.close()
            throw .last
        }
        do {
            let second = try Channel(other, on: loop)
            first.partner = second
            second.partner = first
            return (first, second)
        } catch {
            first.close()
            throw error
        }
    }

    /// Waits for the condition. Throws if the input ends or the deadline passes first.
    package func wait(until isMet: () -> Bool) async throws(ChannelEnd) {
        let condition = AsyncCondition()
        changed = condition
        defer { changed = nil }
        while !isMet() {
            if let end { throw end }
            guard loop.now < deadline else { throw .timedOut }
            await condition.wait()
        }
    }

    /// Waits for the condition as `wait(until:)` does, but returns after `limit` even if it is not met.
    package func wait(atMost limit: Duration, until isMet: () -> Bool) async throws(ChannelEnd) {
        var isOver = false
        let timer = loop.after(limit) { [self] in
            isOver = true
            changed?.notify()
        }
        defer { timer.cancel() }
        try await wait { isOver || isMet() }
    }

    /// Takes the bytes that have been used off the front of `input`.
    package func discardInput(_ count: Int) {
        input.removeFirst(count)
        offerInputAgain()
    }

    package func write(_ bytes: [UInt8]) { bytes.withUnsafeBytes { write($0) } }

    package func hasInput() async -> Bool { (try? await wait { !input.isEmpty }) != nil }

    /// Offers the input to `parse` until that finds a message, and takes the message's length off it.
    package func read<Message, Failure>(_ parse: (Bytes) throws(Failure) -> (Message, length: Int)?)
        async throws(Failure) -> Message?
    {
        while true {
            if let (message, length) = try parse(input.bytes) {
                discardInput(length)
                return message
            }
            let seen = input.count
            guard (try? await wait { input.count > seen }) != nil else { return nil }
        }
    }

    /// The peer's TLS hello, which stays in the input. Nil if it is malformed or does not all come.
    package func hello(from sender: Hello.Sender) async -> Hello? {
        try? await read { bytes throws(Hello.Malformed) in try Hello(from: sender, in: bytes).map { ($0, 0) }
        }
    }
}
