import EventLoop
import HTTP
import Journal
import Policy
import Support
import Telemetry
import Upstream

/// One thing that is done to each request on a route before it leaves. A step may refuse the request, edit
/// its head, ask for its body, or watch its response.
///
/// The steps run again from the first for every attempt to send a request, so a step must have no effect
/// outside the request that it is given.
protocol RequestStep: AnyObject {
    /// Does the step's work if everything that it needs is at hand.
    func run(on request: inout OutboundRequest) throws(Refusal) -> StepOutcome

    /// Does the step's work after `run` has answered `mustWait`.
    func runWaiting(on request: inout OutboundRequest) async throws(Refusal)

    /// Redoes work that has grown stale while the request waited for its connection. Returns whether it did.
    /// The request holds that connection meanwhile, so this must not need another.
    func refresh(_ request: inout OutboundRequest) async throws(Refusal) -> Bool
}

extension RequestStep {
    func runWaiting(on request: inout OutboundRequest) async throws(Refusal) {}
    func refresh(_ request: inout OutboundRequest) async throws(Refusal) -> Bool { false }
}

enum StepOutcome: Equatable {
    case done
    /// The step needs something from another thread or host, so the request goes on in a task.
    case mustWait
    /// The steps run again once the whole body has come. A larger body than `limit` is refused.
    case needsBody(limit: Int)
}

/// A request on its way through the steps.
struct OutboundRequest {
    let head: RequestHead
    /// The whole body, which is empty for a request without one. Nil while the caller has yet to send it.
    let body: [UInt8]?
    var trace: Trace?
    var edits = RequestEdits()
    /// When the request was signed, and its edits before that. Nil unless it has a signature.
    var signing: (time: Moment, editsBefore: RequestEdits)?
    var watchers = ResponseWatchers()
    /// The credentials that the request is to carry. It goes only on a connection that may carry each of them.
    var credentials: [Credential] = []
    /// The identities that have signed it.
    var signatories: [Signatory] = []
    /// What to put in the journal, once, if the request passes all its steps. It holds at most one, but an
    /// optional would have every request carry the room for it.
    var reports: [Violation] = []
    /// The methods and paths that the request names.
    lazy var spellings = RequestSpellings(head)

    init(_ head: RequestHead, body: [UInt8]? = nil) {
        self.head = head
        self.body = body
        edits.countHop(of: head)
    }
}
