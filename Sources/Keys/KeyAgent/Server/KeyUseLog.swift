import Dispatch
import Glibc
import Keychain
import Support

/// A JSON line for each use of a private key, or of a secret that the gateway reads, in the keychain's folder.
/// One earlier file is kept.
///
/// A use waits for its line, but only briefly, so a disk that has stalled or is full does not stop the signing.
/// Lines then queue up to a bound. Those beyond it are dropped, and a later line says how many.
package final class KeyUseLog: Sendable {
    package enum Event: Equatable, Sendable {
        /// Lines have begun to be dropped.
        case dropping(reason: String)
        /// Lines are being written again, or the log is closing.
        case dropped(count: Int)
    }

    private struct Line {
        let bytes: [UInt8]
        let handled = DispatchSemaphore(value: 0)

        init(_ json: JSON) { bytes = Array(json.text.utf8) + [0x0A] }
    }

    /// A line's `key` field: what was used.
    private enum KeyKind: String {
        case authority = "ca"
        case identity, secret
    }

    /// What the thread that writes the lines is doing.
    private enum Writer {
        case idle, writing
        /// A use has timed out waiting for its line. Later uses do not wait, until the queue is empty.
        case behind
    }

    private struct State {
        var writer = Writer.idle
        /// The first line stays here while it is being written.
        var queue: ArraySlice<Line> = []
        var queuedBytes = 0
        /// The dropped lines that the file does not mention yet.
        var dropped = 0
    }

    private let file: FilePath
    private let sizeLimit: Int
    private let queueLimit: Int
    private let timeout: Duration
    private let report: @Sendable (Event) -> Void
    private let state = Guarded(State())
    private let threads = ReusedThreads(named: "key-use-log")

    package init(
        in state: FilePath, sizeLimit: Int = 16 << 20, queueLimit: Int = 4 << 20,
        timeout: Duration = .milliseconds(250), report: @escaping @Sendable (Event) -> Void = { _ in }
    ) {
        file = SQLiteStore.folder(in: state).resolving("key-use.log")
        self.sizeLimit = sizeLimit
        self.queueLimit = queueLimit
        self.timeout = timeout
        self.report = report
    }

    func record(_ key: SignerName, usedBy caller: String, for purpose: String? = nil, refusal: String? = nil)
    {
        switch key {
        case .authority: add(.authority, named: nil, caller: caller, purpose: purpose, refusal: refusal)
        case .identity(let name):
            add(.identity, named: name, caller: caller, purpose: purpose, refusal: refusal)
        }
    }

    func record(secret name: String, readBy caller: String, refusal: String? = nil) {
        add(.secret, named: name, caller: caller, purpose: refusal == nil ? "read" : nil, refusal: refusal)
    }

    /// Gives the queue a second to empty, and reports the lines that will be lost.
    func close() {
        let deadline = ContinuousClock.now + .seconds(1)
        while state.withLock({ $0.writer != .idle }), ContinuousClock.now < deadline { usleep(1000) }
        let lost = state.withLock { $0.dropped + $0.queue.count }
        if lost > 0 { report(.dropped(count: lost)) }
    }

    private func add(_ kind: KeyKind, named name: String?, caller: String, purpose: String?, refusal: String?)
    {
        let bounded: (String) -> String = { String($0.unicodeScalars.prefix(1024)) }
        let line = Line([
            "time": Timestamp.now.precise, "key": kind.rawValue, "name": name.map(bounded), "by": caller,
            "purpose": purpose, "refused": refusal.map(bounded),
        ])
        switch enqueue(line) {
        case nil:
            drop(because: "the disk has stalled, and the queue for it is full")
        case .writing:
            let deadline = DispatchTime.now() + .milliseconds(Int(timeout.wholeMilliseconds))
            guard line.handled.wait(timeout: deadline) == .timedOut else { return }
            state.withLock { if $0.writer == .writing { $0.writer = .behind } }
        case .idle, .behind:
            break
        }
    }

    /// Returns what the writer is doing, or nil if the line has no room.
    private func enqueue(_ line: Line) -> Writer? {
        state.withLock { state in
            // If no thread can be started, the line waits for the next attempt.
            if state.writer == .idle, (try? threads.run { self.drain() }) != nil {
                state.writer = .writing
            }
            guard state.queuedBytes + line.bytes.count <= queueLimit else { return nil }
            state.queue.append(line)
            state.queuedBytes += line.bytes.count
            return state.writer
        }
    }

    private func drain() {
        while let line = nextLine() {
            do {
                try append(line)
                // Drops are counted up only at the queue's last line, since a full queue would add more.
                if state.withLock({ $0.queue.count == 1 }) { recordDrops() }
            } catch {
                drop(because: "cannot write \(file): \(error)")
            }
            state.withLock { state in
                state.queue.removeFirst()
                state.queuedBytes -= line.bytes.count
            }
            line.handled.signal()
        }
    }

    private func nextLine() -> Line? {
        state.withLock { state in
            if state.queue.isEmpty {
                state.writer = .idle
                // A slice keeps the storage of what was removed from it.
                state.queue = []
            }
            return state.queue.first
        }
    }

    private func drop(because reason: String) {
        let isFirst = state.withLock { state in
            state.dropped += 1
            return state.dropped == 1
        }
        if isFirst { report(.dropping(reason: reason)) }
    }

    private func recordDrops() {
        let count = state.withLock { $0.dropped }
        guard count > 0, (try? append(Line(["time": Timestamp.now.precise, "dropped": count]))) != nil else {
            return
        }
        state.withLock { $0.dropped -= count }
        report(.dropped(count: count))
    }

    private func append(_ line: Line) throws(SystemError) {
        // Opened each time, so that a line follows another process's rotation.
        let descriptor = open(file.text, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0o600)
        guard descriptor >= 0 else { throw .last }
        defer { Glibc.close(descriptor) }
        if lseek(descriptor, 0, SEEK_END) == 0 { file.giveToOwnerOfFolder() }
        try Descriptor(descriptor).write(line.bytes)
        if lseek(descriptor, 0, SEEK_END) >= sizeLimit { rename(file.text, file.text + ".1") }
    }
}
