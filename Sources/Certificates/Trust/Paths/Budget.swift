/// The work that one search may do, so that no set of certificates can keep it busy.
final class Budget {
    /// The most certificates on one path, the leaf and the anchor included.
    static let pathLength = 10
    /// The most certificates that one search considers as possible members of a path.
    static let certificates = 256

    enum Work: CaseIterable {
        /// Adding one issuer to a partial path.
        case step
        /// Validating one complete path.
        case path
        /// Checking one signature.
        case signature

        var limit: Int {
            switch self {
            case .step: 4096
            case .path: 64
            case .signature: 128
            }
        }
    }

    private(set) var spent: [Work: Int] = [:]
    private(set) var isExhausted = false

    /// Returns whether the work may be done. Once one kind is refused, every kind is.
    func spend(_ work: Work) -> Bool {
        if spent[work] == work.limit { isExhausted = true }
        guard !isExhausted else { return false }
        spent[work, default: 0] += 1
        return true
    }
}
