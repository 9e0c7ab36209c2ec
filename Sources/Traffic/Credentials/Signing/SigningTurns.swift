import Support

/// Lets a few requests at a time be signed with one key, in the order in which they came. A slow key so
/// occupies only a few of the threads that handshakes and other keys need too.
final class SigningTurns: Sendable {
    private struct State {
        var signing = 0
        var waiters: ArraySlice<UnsafeContinuation<Bool, Never>> = []
    }

    private let concurrency: Int
    private let waiterLimit: Int
    private let waitLimit: Duration
    private let state = Guarded(State())

    /// The agent signs four messages at once for a key, and as many more keep it busy.
    init(concurrency: Int = 8, waiterLimit: Int = 4096, waitLimit: Duration = .seconds(10)) {
        self.concurrency = concurrency
        self.waiterLimit = waiterLimit
        self.waitLimit = waitLimit
    }

    /// Call `finish` after this has returned.
    func take() async throws(SigningFailure) {
        let deadline = ContinuousClock.now + waitLimit
        let hasTurn: Bool = await withUnsafeContinuation { waiter in
            let answer = state.withLock { state -> Bool? in
                if state.signing < concurrency {
                    state.signing += 1
                    return true
                }
                guard state.waiters.count < waiterLimit else { return false }
                state.waiters.append(waiter)
                return nil
            }
            if let answer { waiter.resume(returning: answer) }
        }
        if hasTurn, ContinuousClock.now < deadline { return }
        if hasTurn { finish() }
        throw .unavailable(
            Problem(
                "its key has too many signatures waiting",
                hint: "send fewer requests at once, or use a faster key"))
    }

    /// Hands the turn to the request that has waited longest.
    func finish() {
        let next = state.withLock { state in
            let next = state.waiters.popFirst()
            if next == nil { state.signing -= 1 }
            return next
        }
        next?.resume(returning: true)
    }
}
