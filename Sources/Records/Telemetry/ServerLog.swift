import Dispatch
import Glibc
import Support

/// The server's log: one JSON object a line. Lines are queued for a thread that the first of them starts,
/// so a reader that stalls holds up no caller. Past a bound they are dropped, and the log says how many.
package final class ServerLog: Sendable {
    package enum Level: String, Sendable {
        case info
        case warning
        case error
    }

    private struct State {
        var capacity: Int
        var lines: [[UInt8]] = []
        /// Of the lines queued and those being written.
        var bytes = 0
        var dropped = 0
        var hasThread = false

        mutating func queue(_ line: [UInt8]) {
            lines.append(line)
            bytes += line.count
        }
    }

    package static let standardError = ServerLog(to: .standardError)

    private let output: Descriptor
    private let state: Guarded<State>
    private let bell = DispatchSemaphore(value: 0)

    init(to output: Descriptor, capacity: Int = 16 << 20) {
        self.output = output
        state = Guarded(State(capacity: capacity))
    }

    package func limitQueue(toBytes limit: Int) { state.withLock { $0.capacity = limit } }

    package static func write(_ event: LogEvent, level: Level = .info, _ fields: JSON = [:]) {
        standardError.write(event, level: level, fields)
    }

    /// Waits, for a few seconds at most, until all is written. Call it before exiting.
    package static func flush() { standardError.flush() }

    /// The members of `fields` go at the top level. A `time` among them is the line's time.
    package func write(_ event: LogEvent, level: Level, _ fields: JSON) {
        let line = Self.line(event, level: level, fields)
        let (wasIdle, needsThread) = state.withLock { state in
            guard state.bytes + line.count <= state.capacity else {
                state.dropped += 1
                return (false, false)
            }
            defer { state.hasThread = true }
            state.queue(line)
            return (state.lines.count == 1, !state.hasThread)
        }
        if wasIdle { bell.signal() }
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
        let head = [("time", time), ("level", level.rawValue.json), ("event", event.rawValue.json)]
        let rest = members.filter { member in !head.contains { $0.0 == member.name } }
        return Array(JSON.object(head + rest).text.utf8) + [0x0A]
    }

    private func run() {
        while true {
            bell.wait()
            let lines = state.withLock { exchange(&$0.lines, with: []) }
            // One write a line, since other processes share the descriptor.
            lines.forEach(send)
            // In one step, so that no line is dropped between the counting and the making of room.
            let hasNotice = state.withLock { state in
                state.bytes -= lines.reduce(0) { $0 + $1.count }
                guard state.dropped > 0 else { return false }
                state.queue(
                    Self.line(.logDropped, level: .error, ["count": exchange(&state.dropped, with: 0)]))
                return true
            }
            if hasNotice { bell.signal() }
        }
    }

    /// Unlike `Descriptor.write`, this waits out a descriptor that was inherited in non-blocking mode.
    private func send(_ line: [UInt8]) {
        var rest = line[...]
        while !rest.isEmpty {
            let sent = rest.withUnsafeBytes { Glibc.write(output.number, $0.baseAddress, $0.count) }
            guard sent >= 0 || errno == EAGAIN || errno == EINTR else { return }
            rest = rest.dropFirst(max(sent, 0))
            var room = pollfd(fd: output.number, events: Int16(POLLOUT), revents: 0)
            if sent < 0 { poll(&room, 1, -1) }
        }
    }
}
