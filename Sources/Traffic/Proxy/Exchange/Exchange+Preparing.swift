import Credentials
import EventLoop
import HTTP
import Policy
import Support
import Telemetry
import Upstream

/// From a request's head to a connection: who is calling, the route's steps, and the pool. When every answer
/// is at hand, as it is for nearly all requests on a warm connection, none of this starts a task.
extension Exchange {
    private var upstream: Upstream { session.worker.upstream }

    func start() {
        caller.setReading(false)
        if head.logsConnectionIn { session.stopSharingConnections() }
        if let known = session.knownTarget(of: head) { return start(toward: known) }
        loop.spawn { [self] in
            do throws(Rejection) { start(toward: try await session.target(of: head)) } catch { fail(error) }
        }
    }

    /// Runs the steps and sends the request, now if nothing has to be waited for.
    func prepare() {
        guard let target, let pipeline = target.knownPipeline(on: session.worker) else {
            return prepareInTask()
        }
        var request = outboundRequest
        do {
            switch try pipeline.steps.run(on: &request) {
            case .mustWait:
                prepareInTask()
            case .needsBody(let limit):
                gatherBody(upTo: limit)
            case .done:
                notePrepared(request, under: pipeline.plan)
                guard let stream = pipeline.plan.takeStream(for: needs(of: request)) else {
                    return prepareInTask()
                }
                upstream.meter.count(.poolHits)
                try sendIfCleared(request, over: stream)
            }
        } catch {
            fail(.refused(error))
        }
    }

    func prepareInTask() {
        loop.spawn { [self] in
            do throws(Refusal) { try await prepareWaiting() } catch { fail(.refused(error)) }
        }
    }

    private func start(toward target: Target) {
        guard state.phase != .over else { return }
        self.target = target
        do { try session.countRequest(by: target.caller) } catch { return fail(.refused(error)) }
        for report in target.reports { session.report(.violation(report), going: nil, in: trace) }
        prepare()
    }

    /// The steps may run several times for one request, and only the first to finish is reported.
    private func notePrepared(_ request: OutboundRequest, under plan: RoutePlan) {
        for report in request.reports where record.times.prepared == nil {
            session.report(.violation(report), going: nil, in: trace)
        }
        notePlan(plan)
        record.times.prepared = loop.now
    }

    private func prepareWaiting() async throws(Refusal) {
        let turn = turn ?? Turn()
        self.turn = turn
        while let target, state.phase == .preparing {
            let pipeline = try await target.pipeline(on: session.worker)
            let generation = upstream.generation
            var request = outboundRequest
            if case .needsBody(let limit) = try await pipeline.steps.runWaiting(on: &request) {
                return gatherBody(upTo: limit)
            }
            notePrepared(request, under: pipeline.plan)
            let stream = try await upstream.stream(
                to: target.destination, for: beginDial(), needs: needs(of: request), turn: turn
            ) { () async throws(Refusal) in
                guard state.phase == .preparing, generation == upstream.generation else { return false }
                return try await pipeline.steps.refresh(&request)
            }
            if generation == upstream.generation { return try sendIfCleared(request, over: stream) }
            // The rules or the keychain changed during the wait, so the steps run again under the new ones.
            turn.noteUnsent()
            stream.release()
        }
    }

    private var outboundRequest: OutboundRequest {
        var request = OutboundRequest(head, body: state.isRequestWhole ? keptBody : nil)
        request.trace = record.trace
        // The gateway has answered the expectation itself.
        if heldBody != nil, head.expectsContinue { request.edits.remove("Expect") }
        return request
    }

    private func needs(of request: OutboundRequest) -> RequestNeeds {
        var edited = needs
        edited.headerListSize += request.edits.headerListSize
        return edited
    }

    private func sendIfCleared(_ request: OutboundRequest, over stream: any OriginStream) throws(Refusal) {
        for credential in request.credentials
        where !stream.link.mayCarrySecret(despitePinReports: credential.passesPinReports) {
            stream.release()
            throw stream.link.admission.withholding(credential)
        }
        send(request, over: stream)
    }
}
