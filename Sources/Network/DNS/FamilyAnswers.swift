import Addresses

enum AddressFamily: CaseIterable {
    case ipv4, ipv6
}

/// The IPv4 and IPv6 answers that have come for one name, and what follows from them. It does no I/O.
struct FamilyAnswers {
    enum Wait {
        /// Both families have answered.
        case over
        /// The one answer is enough. The other is waited for only briefly, since some servers never send it.
        case briefly
        /// The one answer is not enough to go by, so the other is waited for until it times out.
        case forOtherFamily
    }

    enum Conclusion: Equatable {
        /// The look-up ends with this answer.
        case final(Answer)
        /// This name has no address, so the next candidate name is tried.
        case tryNextName(after: ResolutionFailure)
    }

    /// When one family has not answered, the other's addresses are cached no longer than this.
    static let partialLifetime = Duration.seconds(5)

    private let isPreferredToIPv4: (IPAddress) -> Bool
    private var answers: [AddressFamily: Answer] = [:]

    /// `isPreferredToIPv4` judges an IPv6 address.
    init(isPreferredToIPv4: @escaping (IPAddress) -> Bool) { self.isPreferredToIPv4 = isPreferredToIPv4 }

    mutating func add(_ answer: Answer, for family: AddressFamily) -> Wait {
        answers[family] = answer
        if hasBothFamilies { return .over }
        let isEnough =
            switch answer {
            case .success(let found): family == .ipv4 || found.addresses.contains(where: isPreferredToIPv4)
            // Some servers wrongly deny a name that only lacks IPv6 addresses (RFC 4074).
            case .failure(let failure): family == .ipv4 && failure.cause == .noSuchName
            }
        return isEnough ? .briefly : .forOtherFamily
    }

    var conclusion: Conclusion {
        var found: [Resolution] = []
        var failures: [ResolutionFailure] = []
        for answer in AddressFamily.allCases.compactMap({ answers[$0] }) {
            switch answer {
            case .success(let resolution): found.append(resolution)
            case .failure(let failure): failures.append(failure)
            }
        }
        let inconclusive = failures.first(where: \.isInconclusive)
        if let lifetime = found.map(\.lifetime).min() {
            let isWhole = hasBothFamilies && inconclusive == nil
            let resolution = Resolution(
                addresses: inOrderOfPreference(found.flatMap(\.addresses)),
                lifetime: isWhole ? lifetime : min(lifetime, Self.partialLifetime))
            return .final(.success(resolution))
        }
        // The name may exist, so a later candidate could be another host than the one that was meant.
        if let timeout = failures.first(where: \.timedOut) { return .final(.failure(timeout)) }
        return .tryNextName(after: inconclusive ?? failures.first ?? .noAddress)
    }

    private var hasBothFamilies: Bool { answers.count == AddressFamily.allCases.count }

    private func inOrderOfPreference(_ addresses: [IPAddress]) -> [IPAddress] {
        let ipv4 = addresses.filter(\.isV4)
        let ipv6 = addresses.filter { !$0.isV4 }
        if let first = ipv6.first, isPreferredToIPv4(first) { return ipv6 + ipv4 }
        return ipv4 + ipv6
    }
}
