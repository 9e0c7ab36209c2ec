import HTTP
import Upstream

/// Why a request goes no further.
indirect enum Rejection: Error {
    case malformed(MessageError)
    case refused(Refusal)
    /// A refusal that is in the journal already, as its answer.
    case reported(LocalResponse)

    /// The refusal's name, as the access log gives it.
    var name: String {
        switch self {
        case .malformed: Fault.badRequest.rawValue
        case .refused(let refusal): refusal.name
        case .reported(let answer): answer.reason
        }
    }
}
