import Support
import Synchronization

/// Does a piece of work once for all who ask for it at the same time, on any loop.
package final class SingleFlight<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    private let waiters = Guarded<[Key: [UnsafeContinuation<Value?, Never>]]>([:])

    package init() {}

    /// The first to ask for a key runs `work`. Those who ask before it ends get the same result.
    package func run(_ key: Key, _ work: () async -> Value) async -> Value {
        let shared: Value? = await withUnsafeContinuation { continuation in
            waiters.withLock { waiters in
                guard waiters[key]?.append(continuation) == nil else { return }
                waiters[key] = []
                continuation.resume(returning: nil)
            }
        }
        // Taking the lock shows ThreadSanitizer that the result was made before it is read.
        if let shared { return waiters.withLock { _ in shared } }
        let value = await work()
        waiters.withLock { waiters in
            for waiter in waiters.removeValue(forKey: key) ?? [] { waiter.resume(returning: value) }
        }
        return value
    }
}
