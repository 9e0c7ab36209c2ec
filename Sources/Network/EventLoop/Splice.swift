import CLinux
import Glibc
import Support

/// A pipe, borrowed by a splice only while bytes are in it.
final class Pipe {
    static let capacity = 1 << 20

    let readEnd: Int32
    let writeEnd: Int32

    init?() {
        var ends: [Int32] = [-1, -1]
        guard linux_pipe(&ends, Int32(Self.capacity)) == 0 else { return nil }
        readEnd = ends[0]
        writeEnd = ends[1]
    }

    deinit { for end in [readEnd, writeEnd] { close(end) } }
}

/// Joins two sockets inside the kernel. Each direction ends by itself, and only after all of it has arrived.
/// A reset on one socket is passed on to the other, once that has been sent all that came before.
package final class Splice: Ticking {
    private final class Direction {
        let source: Socket
        let sink: Socket
        /// Bytes that were read before the splice began.
        var backlog: ArraySlice<UInt8>
        var pipe: Pipe?
        /// How many bytes are in the pipe.
        var piped = 0
        var total: Int
        var isOver = false

        init(from source: Socket, to sink: Socket, backlog: [UInt8]) {
            self.source = source
            self.sink = sink
            self.backlog = backlog[...]
            total = backlog.count
        }

        var isHolding: Bool { !isOver && (piped > 0 || !backlog.isEmpty) }
        var wantsInput: Bool { !isOver && !isHolding }
    }

    /// Called once, with how many bytes went from the first socket and how many to it.
    package var onEnd: ((_ up: Int, _ down: Int) -> Void)?
    /// Called on each tick after the first socket's peer has finished sending, with when bytes last moved.
    package var onFirstFinished: ((_ lastProgress: Moment) -> Void)?
    /// Called with the idle timeout, just before the splice is cut for having reached it.
    package var onIdle: ((Duration) -> Void)?

    private let loop: EventLoop
    private let up: Direction
    private let down: Direction
    private var watchers: [Watcher] = []
    private let idleTimeout: Duration
    private var lastProgress: Moment
    /// The direction whose source has failed. What that sent before is still passed on.
    private var failed: Direction?

    /// It takes over both sockets. `pending` is what has yet to be sent to each.
    package init(
        _ first: (socket: Socket, pending: [UInt8]), _ second: (socket: Socket, pending: [UInt8]),
        on loop: EventLoop, idleTimeout: Duration
    ) {
        self.loop = loop
        self.idleTimeout = idleTimeout
        lastProgress = loop.now
        up = Direction(from: first.socket, to: second.socket, backlog: second.pending)
        down = Direction(from: second.socket, to: first.socket, backlog: first.pending)
    }

    package func start() {
        loop.startTicking(self)
        // Until both directions have ended well, so that not even the end of the process looks like an end.
        for socket in [up.source, up.sink] { socket.resetOnClose() }
        for (reading, writing) in [(up, down), (down, up)] {
            guard let watcher = try? Watcher(reading.source.descriptor, for: .readable, on: loop) else {
                return cut()
            }
            watchers.append(watcher)
            watcher.onReady = { [self] ready in
                if ready.writes { empty(writing) }
                if ready.reads, reading.wantsInput { fill(reading) }
                rewatch()
            }
        }
        rewatch()
    }

    /// Resets both connections.
    package func cut() { end() }

    package func tick(at now: Moment) {
        guard now < lastProgress + idleTimeout else {
            onIdle?(idleTimeout)
            return cut()
        }
        // A socket that is no longer read would not otherwise tell that its peer has gone.
        for direction in [up, down] where failed == nil && direction.isOver && direction.source.isBroken {
            if direction.source.pendingError != nil { failed = direction }
        }
        if up.isOver { onFirstFinished?(lastProgress) }
        rewatch()
    }

    private func fill(_ direction: Direction) {
        guard let pipe = loop.sparePipes.popLast() ?? Pipe() else { return cut() }
        let count = linux_splice(direction.source.descriptor, pipe.writeEnd, Pipe.capacity)
        if count > 0 {
            direction.pipe = pipe
            direction.piped = count
            lastProgress = loop.now
            direction.total += count
            return empty(direction)
        }
        let wouldBlock = count < 0 && errno == EAGAIN
        loop.sparePipes.append(pipe)
        guard !wouldBlock else { return }
        direction.isOver = true
        if count < 0 { failed = failed ?? direction }
        // A write may have taken the error, after which a read sees only an end.
        if failed == nil { direction.sink.finishSending() }
    }

    private func empty(_ direction: Direction) {
        while direction.isHolding {
            let count =
                direction.pipe.map { linux_splice($0.readEnd, direction.sink.descriptor, direction.piped) }
                ?? direction.backlog.withUnsafeBytes {
                    send(direction.sink.descriptor, $0.baseAddress, $0.count, Int32(MSG_NOSIGNAL))
                }
            guard count > 0 else {
                guard errno != EAGAIN else { return }
                // What the sink has sent may still be waiting, so the other direction goes on.
                direction.isOver = true
                direction.pipe = nil
                failed = failed ?? (direction === up ? down : up)
                return
            }
            lastProgress = loop.now
            if direction.pipe == nil {
                direction.backlog.removeFirst(count)
            } else {
                direction.piped -= count
            }
        }
        if let pipe = direction.pipe.take(), loop.sparePipes.count < 8 { loop.sparePipes.append(pipe) }
    }

    /// Ends the splice if both directions are done, and otherwise watches for what each is waiting for.
    private func rewatch() {
        if let failed {
            if failed.isOver, failed.sink.delivery.isComplete || failed.sink.isBroken { return cut() }
        } else if up.isOver, down.isOver, onEnd != nil {
            for socket in [up.source, up.sink] { socket.resetOnClose(false) }
            return end()
        }
        watchers.first?.watch(Readiness(reads: up.wantsInput, writes: down.isHolding))
        watchers.last?.watch(Readiness(reads: down.wantsInput, writes: up.isHolding))
    }

    private func end() {
        guard let onEnd = onEnd.take() else { return }
        up.isOver = true
        down.isOver = true
        onFirstFinished = nil
        onIdle = nil
        for watcher in watchers { watcher.close() }
        for socket in [up.source, up.sink] { socket.close() }
        loop.stopTicking(self)
        onEnd(up.total, down.total)
    }
}
