import Support

/// The key that was last derived from a secret. AWS's is the same for a whole day, and takes four HMACs to make.
final class DerivedKey: Sendable {
    private let last = Guarded<(scope: String, key: [UInt8])?>(nil)

    func key(for scope: String, derive: () throws(SigningFailure) -> [UInt8]) throws(SigningFailure)
        -> [UInt8]
    {
        if let known = last.withLock({ $0 }), known.scope == scope { return known.key }
        let key = try derive()
        last.withLock { $0 = (scope, key) }
        return key
    }
}
