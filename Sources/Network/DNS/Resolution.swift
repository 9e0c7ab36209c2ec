import Addresses

typealias Answer = Result<Resolution, ResolutionFailure>

struct Resolution {
    let addresses: [IPAddress]
    /// The shortest TTL on the way to them, those of aliases included.
    let lifetime: Duration
}

package struct ResolutionFailure: Error, Sendable {
    enum Cause {
        case noSuchName, noAddress, timeout, serverFailure
    }

    static let noAddress = ResolutionFailure(cause: .noAddress, reason: "it has no address")

    let cause: Cause
    package let reason: String

    package var timedOut: Bool { cause == .timeout }
}
