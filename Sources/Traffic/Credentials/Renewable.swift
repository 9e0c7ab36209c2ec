import EventLoop
import Support

/// A value with a lifetime.
struct Perishable<Value: Sendable>: Sendable {
    let value: Value
    /// From then on a new value is fetched, while this one is still used.
    var renewAt = Timestamp.distantFuture
    /// From then on this value is not used.
    var expires = Timestamp.distantFuture
}

/// A value that all event loops share, with at most one fetch under way.
///
/// It is renewed in the background while the old value still serves. After a failed fetch, requests that have
/// no value to use get that failure until a back-off has passed.
final class Renewable<Value: Sendable>: Sendable {
    /// Fetches a new value. The argument is the value to be replaced, if there is one.
    typealias Fetch = (Value?) async throws(RetryableFailure) -> Perishable<Value>
    private typealias Waiter = UnsafeContinuation<Result<Value, Problem>, Never>

    private struct BackOff {
        let failure: RetryableFailure
        let until: Timestamp
    }

    private struct State {
        var held: Perishable<Value>?
        var backOff: BackOff?
        /// When `held` or `backOff` was last set, by the wall clock.
        var updated = Timestamp(seconds: 0)
        /// Failed fetches since the last success.
        var failures = 0
        var isFetching = false
        var waiters: [Waiter] = []

        /// Times that were worked out under a clock that has since been put back would last far too long.
        mutating func expireIfClockWentBack(to now: Timestamp) {
            guard now < updated - .minutes(1) else { return }
            if held?.expires != .distantFuture { held?.expires = now }
            backOff = nil
            updated = now
        }

        /// Answers the waiter now, or queues it for the result of a fetch. Returns whether to start a fetch.
        mutating func serve(_ waiter: Waiter, at now: Timestamp) -> Bool {
            let recentFailure = backOff.flatMap { now < $0.until ? $0.failure : nil }
            if let held, now < held.expires {
                waiter.resume(returning: .success(held.value))
                if now < held.renewAt { return false }
            } else if let recentFailure {
                waiter.resume(returning: .failure(recentFailure.problem))
            } else {
                waiters.append(waiter)
            }
            guard recentFailure == nil, !isFetching else { return false }
            isFetching = true
            return true
        }

        mutating func takeWaiters() -> [Waiter] {
            let taken = waiters
            waiters = []
            return taken
        }
    }

    private let longestBackOff: Duration
    private let state = Guarded(State())

    init(longestBackOff: Duration = .minutes(1)) { self.longestBackOff = longestBackOff }

    func value(on loop: EventLoop, orFetch fetch: @escaping Fetch) async throws(Problem) -> Value {
        let now = Timestamp.now
        let held = state.withLock { state in
            state.expireIfClockWentBack(to: now)
            return state.held
        }
        if let held, now < min(held.renewAt, held.expires) { return held.value }
        let outcome: Result<Value, Problem> = await withUnsafeContinuation { waiter in
            let startsFetch = state.withLock { $0.serve(waiter, at: now) }
            if startsFetch { loop.spawn { await self.run(fetch) } }
        }
        return try outcome.get()
    }

    /// Expires the current value if `shouldExpire` says so. Returns false if a value stays in use.
    func expire(if shouldExpire: (Value) -> Bool) -> Bool {
        state.withLock { state in
            guard let held = state.held, Timestamp.now < held.expires else { return true }
            guard shouldExpire(held.value) else { return false }
            state.held?.expires = Timestamp(seconds: 0)
            return true
        }
    }

    /// Fails the requests that wait for a fetch that is stuck. The fetch itself goes on.
    func failWaiters(with problem: Problem) {
        let waiters = state.withLock { $0.takeWaiters() }
        for waiter in waiters { waiter.resume(returning: .failure(problem)) }
    }

    /// Ends a back-off, unless the server asked for it.
    func tryAgainAtOnce() {
        state.withLock { state in
            guard state.backOff?.failure.retryAfter == nil else { return }
            state.backOff = nil
            state.failures = 0
        }
    }

    private func run(_ fetch: Fetch) async {
        let outdated = state.withLock { $0.held?.value }
        let outcome: Result<Perishable<Value>, RetryableFailure>
        do {
            outcome = .success(try await fetch(outdated))
        } catch {
            outcome = .failure(error)
        }
        let waiters = state.withLock { state in
            switch outcome {
            case .success(let fresh):
                state.held = fresh
                state.backOff = nil
                state.failures = 0
            case .failure(let failure):
                state.failures += 1
                let jitter = Double.random(in: 0.75...1)
                let delay = min(.backOff(after: state.failures), longestBackOff) * jitter
                state.backOff = BackOff(
                    failure: failure, until: .now + max(delay, failure.retryAfter ?? .zero))
            }
            state.isFetching = false
            state.updated = .now
            return state.takeWaiters()
        }
        for waiter in waiters { waiter.resume(returning: outcome.map(\.value).mapError(\.problem)) }
    }
}

/// A `Renewable` for each key, made when first asked for.
final class Renewables<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    private let longestBackOff: Duration
    private let entries = Guarded<[Key: Renewable<Value>]>([:])

    init(longestBackOff: Duration = .minutes(1)) { self.longestBackOff = longestBackOff }

    subscript(key: Key) -> Renewable<Value> {
        entries.withLock { entries in
            if let known = entries[key] { return known }
            let made = Renewable<Value>(longestBackOff: longestBackOff)
            entries[key] = made
            return made
        }
    }

    /// Drops the other entries, and ends the back-offs of those that are kept.
    func keep(where isKept: (Key) -> Bool) {
        entries.withLock { entries in
            entries = entries.filter { isKept($0.key) }
            for entry in entries.values { entry.tryAgainAtOnce() }
        }
    }

    func removeAll() { entries.withLock { $0 = [:] } }
}
