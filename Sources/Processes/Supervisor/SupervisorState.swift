import Support

/// Decides what each signal does, given what came before it. `Supervisor` carries out the actions.
enum SupervisorState: Equatable {
    case serving
    /// Still serving, while a successor starts.
    case upgrading
    /// Waiting, until the deadline at most, for the proxy to finish the exchanges under way.
    case draining(until: ContinuousClock.Instant)
    /// A second stop signal has ended the drain.
    case stopped

    enum Event: Equatable {
        case signal(OperatorSignal)
        /// A short while has passed without a signal.
        case tick
        case successorFailed
        case successorServing
    }

    enum Action: Equatable {
        case reload
        /// Reload if the configuration's files have changed.
        case checkFiles
        case startSuccessor
        case endSuccessor
        case drain
        /// Drain, and leave the health checks and the sinks to the successor.
        case handOver
    }

    /// How much longer than its drain timeout the proxy gets, to close its journal and its sinks.
    static let drainGrace = Duration.seconds(10)

    var isServing: Bool { self == .serving || self == .upgrading }

    func isDraining(at now: ContinuousClock.Instant) -> Bool {
        guard case .draining(let deadline) = self else { return false }
        return now < deadline
    }

    mutating func handle(_ event: Event, drainTimeout: Duration, at now: ContinuousClock.Instant) -> [Action]
    {
        let draining = Self.draining(until: now + drainTimeout + Self.drainGrace)
        switch (self, event) {
        case (.serving, .tick), (.upgrading, .tick):
            return [.checkFiles]
        case (.serving, .signal(.reload)), (.upgrading, .signal(.reload)):
            return [.reload]

        case (.serving, .signal(.upgrade)):
            self = .upgrading
            return [.startSuccessor]
        case (.upgrading, .successorFailed):
            self = .serving
            return []
        case (.upgrading, .successorServing):
            self = draining
            return [.handOver]

        case (.serving, .signal(.stop)):
            self = draining
            return [.drain]
        case (.upgrading, .signal(.stop)):
            self = draining
            return [.endSuccessor, .drain]
        case (.draining, .signal(.stop)):
            self = .stopped
            return []

        case (.serving, .successorFailed), (.serving, .successorServing), (.upgrading, .signal(.upgrade)),
            (.draining, _), (.stopped, _):
            return []
        }
    }
}
