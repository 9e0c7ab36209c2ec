import EventLoop
import Support

/// Notes how far a dial has got, for the record of whoever waits for it. Each phase lasts until the next begins.
package final class DialTimeline: Sendable {
    package struct Step: Sendable {
        package let phase: ExchangePhase
        package let began: Moment
        package let ended: Moment
    }

    /// A dial that tries more than this has the rest counted as waiting.
    private static let stepLimit = 48

    private let entries = Guarded<[(phase: ExchangePhase, time: Moment)]>([])

    package init() {}

    package func enter(_ phase: ExchangePhase, at now: Moment) {
        entries.withLock { entries in
            guard entries.count <= Self.stepLimit else { return }
            entries.append((entries.count < Self.stepLimit ? phase : .wait, now))
        }
    }

    /// The steps so far, of which the last ends now.
    package func steps(until now: Moment) -> [Step] {
        let entries = entries.withLock { $0 }
        let ends = entries.dropFirst().map(\.time) + [now]
        return zip(entries, ends).map { Step(phase: $0.phase, began: $0.time, ended: $1) }
            .filter { $0.phase != .wait }
    }
}
