import Addresses

typealias Answer = Result<Resolution, ResolutionFailure>

/// The addresses that a name has.
struct Resolution: Equatable {
    let addresses: [IPAddress]
    /// The shortest TTL among the addresses and the aliases that led to them.
    let lifetime: Duration
}

package struct ResolutionFailure: Error, Equatable, Sendable {
    enum Cause {
        case noSuchName, noAddress, timeout, serverFailure
    }

    static let noAddress = ResolutionFailure(cause: .noAddress, reason: "it has no address")

    let cause: Cause
    package let reason: String

    package var timedOut: Bool { cause == .timeout }

    /// Whether the server gave no answer about the name, which may therefore still have an address.
    var isInconclusive: Bool { cause == .timeout || cause == .serverFailure }
}
