import Synchronization

/// A value under a lock that ThreadSanitizer can follow.
///
/// A contended `Mutex` changes hands inside the kernel, where the sanitizer cannot see it, and so it reports
/// the two holders as a race. Each holder therefore also touches an atomic, which shows it the order.
@usableFromInline package struct Guarded<Value: ~Copyable>: ~Copyable, Sendable {
    @usableFromInline let mutex: Mutex<Value>
    @usableFromInline let handOver = Atomic(false)

    @inlinable package init(_ value: consuming sending Value) { mutex = Mutex(value) }

    @inlinable package borrowing func withLock<Result: ~Copyable, Failure: Error>(
        _ body: (inout sending Value) throws(Failure) -> sending Result
    ) throws(Failure) -> sending Result {
        try mutex.withLock { (value: inout sending Value) throws(Failure) -> sending Result in
            _ = handOver.load(ordering: .acquiring)
            defer { handOver.store(true, ordering: .releasing) }
            return try body(&value)
        }
    }
}
