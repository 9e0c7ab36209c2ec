import Addresses
import EventLoop
import HTTP
import Policy
import Support
import TLS
import Telemetry
import Upstream

/// One request and its response, each passed on as it comes. Either side's reading stops while the other
/// side cannot keep up. `ExchangeState` makes the decisions, and this moves the bytes.
final class Exchange: ResponseReceiver {
    let head: RequestHead
    let session: CallerSession
    let caller: any CallerStream
    var state: ExchangeState
    var record: ExchangeRecord
    var recording = RecordingState()
    var target: Target?
    var needs: RequestNeeds
    /// Its wait for the rule's limits. Nil as long as it has needed no task.
    var turn: Turn?
    /// The body so far, while a step needs it or it may have to be sent again.
    private(set) var keptBody: [UInt8] = []
    /// Set from when a step asks for the body until that is no longer kept.
    var heldBody: HeldBody?
    /// Runs while the body is being gathered.
    var stallTimer: Timer?

    private var origin: (any OriginStream)?
    private var edits = RequestEdits()
    private var watchers = ResponseWatchers()
    private var trailers: Fields?
    private var isCallerWritable = true

    init(_ head: RequestHead, from caller: any CallerStream, in session: CallerSession) {
        self.head = head
        self.caller = caller
        self.session = session
        let safety = ExchangeState.Safety(isReplayable: head.isReplayable, isIdempotent: head.isIdempotent)
        state = ExchangeState(hasBody: head.hasBody, safety: safety)
        needs = RequestNeeds(of: head)
        record = session.beginRecord(of: head)
    }

    var loop: EventLoop { session.worker.loop }

    // MARK: The request

    /// Sends a request that has passed its steps.
    func send(_ request: OutboundRequest, over stream: any OriginStream) {
        guard head.maxForwards != 0 else {
            stream.release()
            return fail(.reported(LocalResponse(asLastHopOf: head)))
        }
        let link = stream.link
        guard state.send(mayBeTurnedAway: link.speaksHTTP2, mayAskToResend: request.watchers.mayAskToResend)
        else {
            return stream.release()
        }
        noteSending(request, over: link)
        origin = stream
        watchers = request.watchers
        edits = request.edits
        // A signature has already settled the Host that it covers.
        if edits.host == nil { edits.host = target?.replacementHost(on: link) }
        // First, so that a body that is already here is checked before the head leaves.
        if !state.isRequestWhole { caller.setReading(true) }
        stream.send(head, edits: edits, to: self)
        if !isCallerWritable { stream.setReading(false) }
        if !keptBody.isEmpty { keptBody.withUnsafeBytes { stream.send(body: $0) } }
        if state.isRequestWhole { sendEnd() }
    }

    func forward(body: Bytes) {
        switch state.requestBodyCame(count: body.count) {
        case .sendAndKeep:
            keptBody += body
            origin?.send(body: body)
        case .send:
            keptBody = []
            origin?.send(body: body)
        case .keep:
            guard makeRoom(for: body.count) else { return }
            keptBody += body
        case .refuse(let limit):
            return fail(.refused(.bodyTooLarge(limit: limit)))
        case .ignore:
            return
        }
        record.bytesUp += body.count
    }

    func forwardEnd(trailers: Fields?) {
        self.trailers = trailers
        switch state.requestEnded() {
        case .send:
            sendEnd()
        case .sendAndFinish:
            sendEnd()
            finish()
        case .prepare:
            bodyGathered()
        case .ignore:
            break
        }
    }

    func originWritabilityChanged(_ isWritable: Bool) {
        if !state.isRequestWhole { caller.setReading(isWritable) }
    }

    private func sendEnd() {
        guard let origin else { return }
        guard let trailers else { return origin.sendEnd(trailers: nil) }
        // Only the head has been judged, and some servers merge the trailers into it.
        for name in RequestSpellings.overrideNames { edits.remove(name) }
        origin.sendEnd(trailers: edits.remaining(of: trailers))
    }

    // MARK: The response

    func receive(_ answer: ResponseHead) {
        if watchers.isEmpty {
            deliver(answer)
        } else if let reviewed = reviewed(answer) {
            deliver(reviewed)
        }
    }

    private func deliver(_ answer: ResponseHead) {
        if answer.isInterim {
            guard state.interimCame(size: answer.fields.headerListSize) else { return }
        } else {
            state.responseBegan()
            keptBody = []
            heldBody = nil
            session.noteAnswer(answer.status, in: &record)
        }
        caller.send(answer)
    }

    func receive(body: Bytes) {
        if watchers.isEmpty { deliver(body) } else { watchers.pass(body, to: deliver) }
    }

    func receiveEnd(trailers: Fields?) {
        let trailers = watchers.isEmpty ? trailers : watchers.end(trailers: trailers, to: deliver)
        let isFinished = state.responseEnded()
        caller.sendEnd(trailers: trailers)
        if isFinished { finish() }
    }

    /// The relay that takes over ends the record.
    func receive(switching answer: ResponseHead, on link: OriginLink) {
        origin = nil
        guard let answer = reviewed(answer), let target, state.end() != nil else {
            return link.channel.close()
        }
        session.noteAnswer(answer.status, in: &record)
        guard let channel = caller.switchProtocols(answer) else {
            endRecord()
            return link.channel.close()
        }
        describeRequest()
        Relay(link, to: target.destination, as: target.login, in: session, continuing: record, openedBy: head)
            .join(channel)
    }

    func callerWritabilityChanged(_ isWritable: Bool) {
        isCallerWritable = isWritable
        origin?.setReading(isWritable)
    }

    /// The head as the watchers leave it. Nil if they have refused it, or had the request sent again.
    private func reviewed(_ original: ResponseHead) -> ResponseHead? {
        var answer = original
        do {
            let asksToResend = try watchers.review(&answer, answersResend: state.isResend)
            guard asksToResend, state.resendWanted() else { return answer }
            origin?.close()
            retry()
        } catch {
            fail(.refused(error))
        }
        return nil
    }

    private func deliver(_ body: Bytes) {
        record.bytesDown += body.count
        caller.send(body: body)
    }

    // MARK: Failures

    func originFailed(_ refusal: Refusal, fate: RequestFate) {
        origin = nil
        switch state.originFailed(fate: fate) {
        case .retry(let onNewConnection):
            needs.needsNewConnection = onNewConnection
            retry()
        case .fail(let code):
            fail(.refused(refusal), code: code)
        }
    }

    /// Ends the exchange if new rules would refuse it.
    func rulesChanged() {
        guard let origin, let target else { return }
        session.review(origin.link, to: target.destination, as: target.login, carrying: head) { [self] in
            failAfterSending($0, to: target.destination.endpoint)
        }
    }

    /// A refusal's usual answer promises that the origin saw nothing, so it will not do for a request that has left.
    private func failAfterSending(_ refusal: Refusal, to endpoint: Endpoint) {
        guard state.phase == .awaitingResponse, case .violation(var violation, _) = refusal else {
            return fail(.refused(refusal))
        }
        violation.detail = "\(violation.detail.asSentence) The request had left before the rules changed."
        session.report(.violation(violation), going: endpoint, in: trace)
        let detail =
            "the request had left for \(endpoint), which may have acted on it, when a reload ended it as \(refusal.name)"
        fail(.refused(.fault(.connectionTerminated, detail: detail)))
    }

    /// Sends no more to an origin whose certificate is revoked. A request that has all left may be answered.
    func chainWithdrawn() {
        if !state.isRequestWhole, let refusal = origin?.link.revocation { fail(.refused(refusal)) }
    }

    func fail(_ rejection: Rejection, code: HTTP2Code = .internalError) {
        guard let ending = state.end() else { return }
        turn?.cancel()
        origin?.close()
        let endpoint = target?.destination.endpoint
        // A malformed request is its caller's doing, and is not counted against the partner.
        let blamesCaller = if case .malformed = rejection { true } else { false }
        switch ending {
        case .answer:
            let answer = session.answer(for: rejection, going: endpoint, in: trace)
            noteFailure(rejection.name)
            session.noteAnswer(answer.status, in: &record)
            endRecord(blamingCaller: blamesCaller)
            caller.answer(answer, to: head.method)
        case .cut:
            if case .refused(let refusal) = rejection { session.report(refusal, going: endpoint, in: trace) }
            noteFailure(rejection.name)
            endRecord(blamingCaller: blamesCaller)
            caller.cut(code)
        case .stopReading:
            endRecord()
            caller.exchangeEnded(isRequestWhole: false)
        }
    }

    /// The caller has gone.
    func abandon() {
        if state.phase == .awaitingResponse, state.isRequestWhole, let sent = record.times.connected {
            origin?.link.noteCallerGaveUp(waitingSince: sent)
        }
        guard state.end() != nil else { return }
        turn?.cancel()
        origin?.close()
        noteCallerLeft()
        endRecord()
    }

    private func retry() {
        origin = nil
        caller.setReading(false)
        // In a task, since the connection that failed may still be in the middle of its own work.
        prepareInTask()
    }

    // MARK: The record

    private func finish() {
        endRecord()
        caller.exchangeEnded(isRequestWhole: true)
    }

    private func endRecord(blamingCaller: Bool = false) {
        describeRequest()
        if blamingCaller { session.publish(&record) } else { session.endRecord(&record) }
        origin = nil
    }
}
