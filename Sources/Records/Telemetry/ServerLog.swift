// Telemetry is how any module says what it is doing, without depending on where that ends up.
// `ServerLog` writes one line of JSON for each `LogEvent`. `Traffic` counts requests and connections,
// and `Deliveries` counts what each sink has taken. The Console module reads both for its metrics.
// Each request or relay has an `ExchangeRecord`, which its loop's `TrafficMeter` counts and passes on.

import Dispatch
import Glibc
import Support

/// The server's log: one JSON object a line. A background thread writes the lines, so a reader that stalls
/// holds up no caller. When the queue is full, new lines are dropped, and the log later says how many.
package final class ServerLog: Sendable {
    package enum Level: String, Sendable {
        case info
        case warning
        case error
    }

    private struct State {
        /// The most that `bytes` may reach.
        var capacity: Int
        var lines: [[UInt8]] = []
        /// The size of the lines that are queued or being written.
        var bytes = 0
        var dropped = 0
        /// The thread starts with the first line, because a process must be confined before it has threads.
        var hasThread = false

        mutating func queue(_ line: [UInt8]) {
            lines.append(line)
            bytes += line.count
        }
    }

    package static let standardError = ServerLog(to: .standardError)

    private let output: Descriptor
    private let state: Guarded<State>
    private let linesQueued = DispatchSemaphore(value: 0)

    init(to output: Descriptor, capacity: Int = 16 << 20) {
        self.output = output
        state = Guarded(State(capacity: capacity))
    }

    package func limitQueue(toBytes limit: Int) { state.withLock { $0.capacity = limit } }

    package static func write(_ event: LogEvent, level: Level = .info, _ fields: JSON = [:]) {
        standardError.write(event, level: level, fields)
    }

    /// Waits, for three seconds at most, until every line is written. Call this before exiting.
    package static func flush() { standardError.flush() }

    /// The members of `fields` go at the top level. A `time` among them is the line's time.
    package func write(_ event: LogEvent, level: Level, _ fields: JSON) {
        let line = Self.line(event, level: level, fields)
        var wasIdle = false
        var needsThread = false
        state.withLock { state in
            guard state.bytes + line.count <= state.capacity else {
                state.dropped += 1
                return
            }
            wasIdle = state.lines.isEmpty
            needsThread = !state.hasThread
            state.hasThread = true
            state.queue(line)
        }
        if wasIdle { linesQueued.signal() }
        guard needsThread else { return }
        do { try startBackgroundThread(named: "log") { self.run() } } catch {
            state.withLock { $0.hasThread = false }
        }
    }

    func flush() {
        let deadline = ContinuousClock.now + .seconds(3)
        while state.withLock({ $0.bytes > 0 }), ContinuousClock.now < deadline { usleep(1000) }
    }

    private static func line(_ event: LogEvent, level: Level, _ fields: JSON) -> [UInt8] {
        var members: [(name: String, value: JSON)] = [("detail", fields)]
        if case .object(let given) = fields { members = given }
        let time = members.first { $0.name == "time" }?.value ?? Timestamp.now.precise.json
        let head: [(name: String, value: JSON)] = [
            ("time", time), ("level", level.rawValue.json), ("event", event.rawValue.json),
        ]
        let rest = members.filter { member in !head.contains { $0.name == member.name } }
        return Array(JSON.object(head + rest).text.utf8) + [UInt8(ascii: "\n")]
    }

    private func run() {
        while true {
            linesQueued.wait()
            let lines = state.withLock { state in
                defer { state.lines = [] }
                return state.lines
            }
            // One write a line, since other processes share the descriptor.
            lines.forEach(send)
            // Room is made and drops are counted under one lock, so that no drop goes unreported.
            let hasNotice = state.withLock { state in
                state.bytes -= lines.reduce(0) { $0 + $1.count }
                guard state.dropped > 0 else { return false }
                state.queue(Self.line(.logDropped, level: .error, ["count": state.dropped]))
                state.dropped = 0
                return true
            }
            if hasNotice { linesQueued.signal() }
        }
    }

    /// Unlike `Descriptor.write`, this waits out a descriptor that was inherited in non-blocking mode.
    private func send(_ line: [UInt8]) {
        var rest = line[...]
        while !rest.isEmpty {
            let sent = rest.withUnsafeBytes { Glibc.write(output.number, $0.baseAddress, $0.count) }
            if sent >= 0 {
                rest = rest.dropFirst(sent)
                continue
            }
            guard errno == EAGAIN || errno == EINTR else { return }
            var writable = pollfd(fd: output.number, events: Int16(POLLOUT), revents: 0)
            poll(&writable, 1, -1)
        }
    }
}
