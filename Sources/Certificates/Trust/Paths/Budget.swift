/// The work that one search may do, so that no set of certificates can keep it busy.
final class Budget {
    /// Certificates on one path, the leaf and the anchor included.
    static let pathLength = 10
    /// Certificates that could stand on some path, going by their names.
    static let certificates = 256

    enum Work: CaseIterable {
        /// Adding one issuer to a partial path.
        case step
        /// Validating one complete path.
        case path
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

    /// False, from then on, once any kind of work has reached its limit.
    func spend(_ work: Work) -> Bool {
        isExhausted = isExhausted || spent[work] == work.limit
        if !isExhausted { spent[work, default: 0] += 1 }
        return !isExhausted
    }
}
