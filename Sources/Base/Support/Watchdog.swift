import Glibc

/// Notices work that has stopped making progress, in a process whose other threads still run.
///
/// It counts its own ticks instead of reading a clock, so a process that was suspended or starved of CPU is
/// not taken for stuck.
package final class Watchdog: Sendable {
    private struct Activity {
        var underWay = 0
        var ticksWithoutProgress = 0
    }

    private struct State {
        var activities: [String: Activity] = [:]
        var pauses = 0
    }

    private static let tickMilliseconds = 500
    package static let limitSeconds = 30
    package static let shared = Watchdog(limitInTicks: limitSeconds * 1000 / tickMilliseconds)

    private let limitInTicks: Int
    private let state = Guarded(State())

    init(limitInTicks: Int) { self.limitInTicks = limitInTicks }

    /// Runs `work` under watch. Work under one name is stuck only if none of it finishes, so a long queue that moves is healthy.
    /// `timeout` is how long the work may rightly wait, before the usual limit begins to count.
    package func watch<Value, Failure>(
        _ name: String, allowing timeout: Duration = .zero, _ work: () throws(Failure) -> Value
    ) throws(Failure) -> Value {
        let fresh = Activity(ticksWithoutProgress: -Int(timeout.wholeMilliseconds) / Self.tickMilliseconds)
        state.withLock { $0.activities[name, default: fresh].underWay += 1 }
        defer {
            state.withLock { state in
                let remaining = (state.activities[name]?.underWay ?? 1) - 1
                state.activities[name] = remaining > 0 ? Activity(underWay: remaining) : nil
            }
        }
        return try work()
    }

    /// Suspends all watching during work that may rightly take minutes and hold up other work.
    package func pause<Value, Failure>(during work: () throws(Failure) -> Value) throws(Failure) -> Value {
        state.withLock { $0.pauses += 1 }
        defer { state.withLock { $0.pauses -= 1 } }
        return try work()
    }

    /// Starts a thread that reports twice a second: with the name of work that is stuck, or else with nil.
    package func start(reporting report: @escaping @Sendable (_ stuck: String?) -> Void) throws(Problem) {
        try startBackgroundThread(named: "watchdog") {
            while true {
                report(self.tick())
                usleep(UInt32(Self.tickMilliseconds * 1000))
            }
        }
    }

    /// Counts one tick, and returns the name of any work that is stuck.
    func tick() -> String? {
        state.withLock { state in
            guard state.pauses == 0 else { return nil }
            for name in Array(state.activities.keys) { state.activities[name]?.ticksWithoutProgress += 1 }
            return state.activities.first { $0.value.ticksWithoutProgress > limitInTicks }?.key
        }
    }
}
