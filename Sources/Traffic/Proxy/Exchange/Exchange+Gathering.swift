import EventLoop
import HTTP
import Policy
import Support
import Synchronization
import Upstream

/// One request's share of `limits.held_bodies_bytes`, which is given back when this goes. Bytes count as they
/// arrive, so a caller cannot use the limit up by announcing bodies that it never sends.
final class HeldBody {
    var lastProgress: Moment
    private let quotas: Quotas
    private var bytes = 0

    init(in quotas: Quotas, at now: Moment) {
        self.quotas = quotas
        lastProgress = now
    }

    deinit { quotas.heldBytes.subtract(bytes, ordering: .relaxed) }

    /// Returns whether all bodies together are still within the limit.
    func add(_ count: Int, within limit: Int) -> Bool {
        bytes += count
        return quotas.heldBytes.add(count, ordering: .relaxed).newValue <= limit
    }
}

/// Reading the whole body from the caller, for a step that needs it, before anything leaves.
extension Exchange {
    private var limits: Limits { session.worker.limits }

    func gatherBody(upTo stepLimit: Int) {
        let limit = min(stepLimit, limits.heldBodiesBytes)
        let quotas = session.worker.quotas
        if case .length(let announced) = head.framing {
            guard announced <= limit else { return fail(.refused(.bodyTooLarge(limit: limit))) }
            guard quotas.heldBytes.load(ordering: .relaxed) + announced <= limits.heldBodiesBytes else {
                return refuseForLackOfRoom()
            }
        }
        guard state.gatherBody(upTo: limit) else { return }
        heldBody = HeldBody(in: quotas, at: loop.now)
        watchForStall(in: limits.headerTimeout)
        if head.expectsContinue, let proceed = ResponseHead.proceed { caller.send(proceed) }
        caller.setReading(true)
    }

    /// Counts a part of the body. If there is no room for it, this ends the exchange and returns false.
    func makeRoom(for count: Int) -> Bool {
        heldBody?.lastProgress = loop.now
        if heldBody?.add(count, within: limits.heldBodiesBytes) == true { return true }
        refuseForLackOfRoom()
        return false
    }

    /// The caller decides how long its body takes, so it may have lost its access in the meantime.
    func bodyGathered() {
        stallTimer.take()?.cancel()
        guard target?.generation != session.worker.upstream.generation else { return prepare() }
        loop.spawn { [self] in
            do throws(Rejection) {
                target = try await session.target(of: head)
                if state.phase == .preparing { prepare() }
            } catch {
                fail(error)
            }
        }
    }

    /// No origin is there yet to time the request out.
    private func watchForStall(in delay: Duration) {
        stallTimer = loop.after(delay) { [weak self] in
            guard let self, let heldBody, case .gatheringBody = state.phase else { return }
            let left = (heldBody.lastProgress + limits.headerTimeout).milliseconds(since: loop.now)
            guard left <= 0 else { return watchForStall(in: .milliseconds(left)) }
            fail(.malformed(MessageError("the request's body stopped arriving", status: 408)))
        }
    }

    private func refuseForLackOfRoom() {
        let detail =
            "the bodies that wait to be signed or answered fill `limits.held_bodies_bytes` (\(limits.heldBodiesBytes))"
        fail(.refused(.fault(.overloaded, detail: detail)))
    }
}

extension Refusal {
    static func bodyTooLarge(limit: Int) -> Refusal {
        let cause = "the request's body has to be held whole to be signed, and is larger than \(limit) bytes"
        let fix =
            "`limits.signed_body_bytes` sets that, within `limits.held_bodies_bytes` and the scheme's own limit"
        return .fault(.bodyTooLarge, detail: "\(cause); \(fix)")
    }
}
