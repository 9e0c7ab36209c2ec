import PKI
import Support

/// When an identity can be used. A partner checks the dates of its issuer too, so it is the time that its
/// certificate shares with that. CAs further up do not count: partners often have their own copies of those.
package struct Life: Sendable {
    package let start: Timestamp
    package let end: Timestamp

    /// Nil for an empty chain.
    package init?(of chain: [Certificate]) {
        let pair = chain.prefix(2)
        guard let start = pair.map(\.notBefore).max(), let end = pair.map(\.notAfter).min() else {
            return nil
        }
        self.start = start
        self.end = end
    }

    package func validity(at now: Timestamp) -> Validity {
        if end < now { return .expired }
        return now < start ? .early : .valid
    }
}
