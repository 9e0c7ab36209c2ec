import EventLoop
import Support

/// A failure to get something, and when to try again.
struct RetryableFailure: Error, Sendable {
    var problem: Problem
    /// What the server asked for.
    var retryAfter: Duration?

    init(_ problem: Problem, retryAfter: Duration? = nil) {
        self.problem = problem
        self.retryAfter = retryAfter
    }

    init(_ message: String, hint: String? = nil) { self.init(Problem(message, hint: hint)) }

    static func wrapping<Value>(_ body: () async throws(Problem) -> Value) async throws(RetryableFailure)
        -> Value
    {
        do { return try await body() } catch { throw RetryableFailure(error) }
    }
}

struct Perishable<Value: Sendable>: Sendable {
    let value: Value
    var renewAt = Timestamp.distantFuture
    var expires = Timestamp.distantFuture
}

/// A value that every loop shares and one at a time fetches. It is renewed in the background while the
/// old one still serves, and a failure is repeated to all who ask until a pause has passed.
final class Renewable<Value: Sendable>: Sendable {
    /// It is given the value that is to be replaced.
    typealias Fetch = (Value?) async throws(RetryableFailure) -> Perishable<Value>

    private struct Rest {
        let setback: RetryableFailure
        let until: Timestamp
    }

    private struct State {
        var held: Perishable<Value>?
        var rest: Rest?
        /// When `held` or `rest` was last set, by the wall clock.
        var updated = Timestamp(seconds: 0)
        var failures = 0
        var isFetching = false
        var waiting: [UnsafeContinuation<Result<Value, Problem>, Never>] = []

        /// Times that were worked out under a clock that has since been put back would last far too long.
        mutating func expireIfClockWentBack(to now: Timestamp) {
            guard now < updated - .minutes(1) else { return }
            if held?.expires != .distantFuture { held?.expires = now }
            rest = nil
            updated = now
        }
    }

    private let longestPause: Duration
    private let state = Guarded(State())

    init(longestPause: Duration = .minutes(1)) { self.longestPause = longestPause }

    func value(on loop: EventLoop, orFetch fetch: @escaping Fetch) async throws(Problem) -> Value {
        let now = Timestamp.now
        let held = state.withLock { state in
            state.expireIfClockWentBack(to: now)
            return state.held
        }
        if let held, now < min(held.renewAt, held.expires) { return held.value }
        let outcome: Result<Value, Problem> = await withUnsafeContinuation { asker in
            let starts = state.withLock { state in
                let rest = state.rest.flatMap { now < $0.until ? $0 : nil }
                if let held = state.held, now < held.expires {
                    asker.resume(returning: .success(held.value))
                    if now < held.renewAt { return false }
                } else if let rest {
                    asker.resume(returning: .failure(rest.setback.problem))
                } else {
                    state.waiting.append(asker)
                }
                return rest == nil && !exchange(&state.isFetching, with: true)
            }
            if starts { loop.spawn { await self.run(fetch) } }
        }
        return try outcome.get()
    }

    /// Ends the value's life if `decide` says so. Returns false if the value is to stay in use.
    func withdraw(if decide: (Value) -> Bool) -> Bool {
        state.withLock { state in
            guard let held = state.held, Timestamp.now < held.expires else { return true }
            guard decide(held.value) else { return false }
            state.held?.expires = Timestamp(seconds: 0)
            return true
        }
    }

    /// Lets go of those who wait for a fetch that is stuck, while it goes on.
    func turnAwayWaiting(with problem: Problem) {
        for asker in state.withLock({ exchange(&$0.waiting, with: []) }) {
            asker.resume(returning: .failure(problem))
        }
    }

    /// Ends a pause, unless the server asked for it.
    func tryAgainAtOnce() {
        state.withLock { if $0.rest?.setback.retryAfter == nil { ($0.rest, $0.failures) = (nil, 0) } }
    }

    private func run(_ fetch: Fetch) async {
        let outcome: Result<Perishable<Value>, RetryableFailure>
        do { outcome = .success(try await fetch(state.withLock { $0.held?.value })) } catch {
            outcome = .failure(error)
        }
        let waiting = state.withLock { state in
            switch outcome {
            case .success(let fresh): (state.held, state.rest, state.failures) = (fresh, nil, 0)
            case .failure(let setback):
                state.failures += 1
                let pause = min(.backOff(after: state.failures), longestPause) * Double.random(in: 0.75...1)
                state.rest = Rest(setback: setback, until: .now + max(pause, setback.retryAfter ?? .zero))
            }
            state.isFetching = false
            state.updated = .now
            return exchange(&state.waiting, with: [])
        }
        for asker in waiting { asker.resume(returning: outcome.map(\.value).mapError(\.problem)) }
    }
}

extension Duration {
    /// A second after the first failure, and twice as long after each further one, up to a minute.
    static func backOff(after failures: Int) -> Duration {
        failures < 1 ? .zero : .seconds(Swift.min(60, 1 << Swift.min(failures - 1, 6)))
    }
}

/// A `Renewable` for each key, made when first asked for.
final class Renewables<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    private let longestPause: Duration
    private let entries = Guarded<[Key: Renewable<Value>]>([:])

    init(longestPause: Duration = .minutes(1)) { self.longestPause = longestPause }

    subscript(key: Key) -> Renewable<Value> {
        entries.withLock { entries in
            if let known = entries[key] { return known }
            let made = Renewable<Value>(longestPause: longestPause)
            entries[key] = made
            return made
        }
    }

    func keep(where isKept: (Key) -> Bool) {
        entries.withLock { entries in
            entries = entries.filter { isKept($0.key) }
            for entry in entries.values { entry.tryAgainAtOnce() }
        }
    }
}
