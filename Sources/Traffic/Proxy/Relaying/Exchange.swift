import Addresses
import Credentials
import EventLoop
import HTTP
import Support
import TLS
import Telemetry
import Upstream

/// One request and its response, each passed on as it comes. Either side's reading stops while the
/// other side cannot keep up.
final class Exchange: ResponseReceiver {
    private enum Response { case awaited, streaming, whole }

    /// More than an origin's first window and the gateway's own buffers can have let out.
    private static let replayLimit = 512 << 10
    /// An origin that retires its connections early can turn one request away many times.
    private static let attemptLimit = 32
    /// HTTP/2's flow control does not cover heads, so a slow caller could not hold more of them back.
    private static let interimLimit = (count: 32, bytes: 64 << 10)

    private let head: RequestHead
    private let session: CallerSession
    private let caller: any CallerStream
    private let started: Moment
    private var target: Target?
    private var origin: (any OriginStream)?
    private var needs: RequestNeeds
    private var attempts = 0
    private var interims = (count: 0, bytes: 0)
    /// The body so far, while it may have to be sent again.
    private var sentBody: [UInt8]? = []
    private var credentialHeader: String?
    /// Whether a 401 would have it sent again.
    private var mayReplay = false
    private(set) var isReplay = false
    private var trailers: Fields?
    private(set) var isRequestWhole: Bool
    private var isCallerWritable = true
    private var response = Response.awaited
    private var tally = Tally()
    private var isOver = false

    init(_ head: RequestHead, from caller: any CallerStream, in session: CallerSession) {
        (self.head, self.caller, self.session) = (head, caller, session)
        (started, needs, isRequestWhole) = (session.worker.loop.now, RequestNeeds(of: head), !head.hasBody)
    }

    /// Whether there is anywhere for the body to go.
    var takesBody: Bool { origin != nil && !isRequestWhole }

    // MARK: The request

    func start() {
        caller.setReading(false)
        if head.logsConnectionIn { session.stopSharingConnections() }
        if let known = session.knownTarget(of: head) { return start(toward: known) }
        session.worker.loop.spawn { [self] in
            do throws(Rejection) { start(toward: try await session.target(of: head)) } catch { fail(error) }
        }
    }

    private func start(toward target: Target) {
        guard !isOver else { return }
        self.target = target
        do { try session.charge(target.caller) } catch { return fail(.refused(error)) }
        let upstream = session.worker.upstream
        if target.plan?.isCurrent != true { target.plan = upstream.knownPlan(for: target.destination) }
        guard let plan = target.plan, plan.admission.rule.credential == nil,
            let ready = plan.takeStream(for: needs)
        else { return connect(to: target) }
        upstream.meter.count(.poolHits)
        send(over: ready, to: target)
    }

    private func connect(to target: Target) {
        session.worker.loop.spawn { [self] in
            guard !isOver else { return }
            do throws(Refusal) {
                let (stream, credential) = try await session.stream(
                    for: head, to: target.destination, needs: needs)
                if isOver { stream.release() } else { send(over: stream, to: target, with: credential) }
            } catch {
                fail(.refused(error))
            }
        }
    }

    private func send(
        over stream: any OriginStream, to target: Target, with credential: PreparedCredential? = nil
    ) {
        (origin, attempts) = (stream, attempts + 1)
        // First, so that a body already here is checked before the head leaves.
        if !isRequestWhole { caller.setReading(true) }
        var edits = RequestEdits(host: replacementHost(for: target, on: stream.link))
        if let credential {
            (edits.field, edits.declinesCompression) = (credential.field, !credential.redactions.isEmpty)
            (credentialHeader, mayReplay) = (
                credential.field.name, credential.isRenewable && !isReplay && head.isIdempotent
            )
            stream.send(
                head, edits: edits, to: CredentialUse(credential, for: self, to: stream.link.endpoint))
        } else {
            stream.send(head, edits: edits, to: self)
        }
        if !isCallerWritable { stream.setReading(false) }
        if let sentBody, !sentBody.isEmpty { sentBody.withUnsafeBytes { stream.send(body: $0) } }
        if isRequestWhole { stream.sendEnd(trailers: trailers?.removing(credentialHeader)) }
    }

    /// The URL overrules the Host field (RFC 9112), and an upgrade may have changed the port.
    private func replacementHost(for target: Target, on link: OriginLink) -> String? {
        if target.hasFittingHost, link.port == target.destination.endpoint.port { return nil }
        return link.port == link.scheme.defaultPort ? link.endpoint.host.bracketed : link.endpoint.description
    }

    func forward(body: Bytes) {
        guard let origin, !isRequestWhole else { return }
        tally.bytesUp += body.count
        if origin.link.speaksHTTP2 || mayReplay, tally.bytesUp <= Self.replayLimit {
            sentBody? += body
        } else {
            sentBody = nil
        }
        origin.send(body: body)
    }

    func forwardEnd(trailers: Fields?) {
        guard !isRequestWhole else { return }
        (isRequestWhole, self.trailers) = (true, trailers)
        origin?.sendEnd(trailers: trailers?.removing(credentialHeader))
        if response == .whole { end() }
    }

    func originWritabilityChanged(_ isWritable: Bool) { if !isRequestWhole { caller.setReading(isWritable) } }

    // MARK: The response

    func receive(_ answer: ResponseHead) {
        if answer.isInterim {
            // A 100 Continue may be all that the caller is waiting for, so a small head always has room.
            let size = answer.fields.headerListSize
            guard interims.count < Self.interimLimit.count,
                size < 1024 || interims.bytes + size <= Self.interimLimit.bytes
            else { return }
            interims = (interims.count + 1, interims.bytes + size)
        } else {
            (response, sentBody) = (.streaming, nil)
            note(status: answer.status)
        }
        caller.send(answer)
    }

    func receive(body: Bytes) {
        tally.bytesDown += body.count
        caller.send(body: body)
    }

    func receiveEnd(trailers: Fields?) {
        response = .whole
        caller.sendEnd(trailers: trailers)
        if isRequestWhole { end() }
    }

    func receive(switching answer: ResponseHead, on link: OriginLink) {
        (isOver, origin) = (true, nil)
        note(status: answer.status)
        guard let target, let channel = caller.switchProtocols(answer) else { return link.channel.close() }
        Relay(link, to: target.destination, as: target.login, in: session, request: head).join(channel)
    }

    func callerWritabilityChanged(_ isWritable: Bool) {
        isCallerWritable = isWritable
        origin?.setReading(isWritable)
    }

    // MARK: Endings

    func originFailed(_ refusal: Refusal, fate: RequestFate) {
        origin = nil
        guard let target else { return }
        switch fate {
        case .unprocessed where sentBody != nil && attempts < Self.attemptLimit:
            break
        // The origin may have acted on the request before it closed, so only a harmless one is sent again.
        case .metStaleConnection where head.isReplayable && !needs.needsNewConnection:
            needs.needsNewConnection = true
        case .reset(let code) where code != .noError:
            return fail(.refused(refusal), code: code)
        default:
            return fail(.refused(refusal))
        }
        caller.setReading(false)
        connect(to: target)
    }

    /// Sends the request again, in place of passing on a 401. Returns false if that is not safe.
    func replay() -> Bool {
        guard mayReplay, sentBody != nil, let target else { return false }
        (mayReplay, isReplay) = (false, true)
        origin.take()?.close()
        caller.setReading(false)
        connect(to: target)
        return true
    }

    /// Ends the exchange if new rules would refuse it.
    func review() {
        guard let origin, let target else { return }
        session.review(origin.link, to: target.destination, as: target.login) { [self] in fail(.refused($0)) }
    }

    /// Sends no more to an origin whose certificate is revoked. A request that has all left may be answered.
    func stopIfRevoked() {
        if !isRequestWhole, let refusal = origin?.link.revocation { fail(.refused(refusal)) }
    }

    func fail(_ rejection: Rejection, code: HTTP2Code = .internalError) {
        guard !isOver else { return }
        if case .refused(let refusal) = rejection, response != .whole { tally.refusal = refusal.name }
        switch response {
        case .awaited:
            let answer = session.answer(for: rejection, going: target?.destination.endpoint)
            note(status: answer.status)
            abandon()
            caller.answer(answer, to: head.method)
        case .streaming:
            if case .refused(let refusal) = rejection {
                session.record(refusal, going: target?.destination.endpoint)
            }
            abandon()
            // Only a request that was never begun may be called refused.
            caller.cut(code == .refusedStream ? .internalError : code)
        case .whole:
            abandon()
            caller.exchangeEnded(isRequestWhole: false)
        }
    }

    /// The caller has gone.
    func abandon() {
        guard !isOver else { return }
        origin?.close()
        conclude()
    }

    private func end() {
        guard !isOver else { return }
        conclude()
        caller.exchangeEnded(isRequestWhole: true)
    }

    private func note(status: Int) {
        tally.status = status
        let worker = session.worker
        worker.upstream.meter.answered(
            status, afterMilliseconds: worker.loop.now.milliseconds - started.milliseconds)
    }

    private func conclude() {
        defer { (isOver, origin) = (true, nil) }
        guard session.worker.logsAccess, let target else { return }
        tally.identity = (origin?.link.admission ?? target.plan?.admission)?.identityName
        session.log(tally, of: head, to: target.destination, since: started)
    }
}
