import Support

/// A failure to get a token or a secret, and when to try again.
struct RetryableFailure: Error, Sendable {
    var problem: Problem
    /// The delay that the server asked for in `Retry-After`.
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

extension Duration {
    /// A second after the first failure, and twice as long after each further one, up to a minute.
    static func backOff(after failures: Int) -> Duration {
        guard failures > 0 else { return .zero }
        let doublings = Swift.min(failures - 1, 6)
        return .seconds(Swift.min(60, 1 << doublings))
    }
}
