import EventLoop
import HTTP
import Support

/// One exchange on a shared HTTP/2 connection.
final class HTTP2OriginStream: OriginStream, HTTP2StreamHandler {
    private enum Response { case awaited, streaming, whole }

    let link: OriginLink
    let began: Moment
    private let connection: HTTP2Origin
    private let loop: EventLoop
    private var stream: HTTP2Stream?
    private var receiver: (any ResponseReceiver)?
    private var method = RequestHead.Method.other
    private var acceptsTrailers = false
    private var response = Response.awaited
    private var check = HTTP2ResponseCheck()
    private var isRequestWhole = false
    /// The connection has been used before, and nothing of this response has come.
    private var mayBeStale: Bool
    private var lastProgress: Moment

    init(on connection: HTTP2Origin, for needs: RequestNeeds) {
        connection.admit(needs)
        self.connection = connection
        link = connection.link
        loop = connection.link.channel.loop
        mayBeStale = connection.hasServed
        began = loop.now
        lastProgress = loop.now
    }

    var isOpen: Bool { connection.loss == nil }

    // MARK: The request

    func send(_ head: RequestHead, edits: RequestEdits, to receiver: any ResponseReceiver) {
        self.receiver = receiver
        method = head.method
        acceptsTrailers = head.acceptsTrailers
        lastProgress = loop.now
        connection.liveness.sent(at: lastProgress)
        stream = connection.session.open(
            HeaderList(head, edits: edits), hasBody: head.hasBody, handler: self)
        guard stream == nil else { return }
        connection.retire()
        // Later, since the receiver does not expect to hear of a failure from inside this call.
        loop.spawn { [self] in streamClosed(.refusedStream) }
    }

    func send(body: Bytes) {
        lastProgress = loop.now
        stream?.write(body)
    }

    func sendEnd(trailers: Fields?) {
        let limit = connection.headerListLimit
        if let trailers, trailers.headerListSize > limit, connection.session.streamCount > 1 {
            // The origin might end the connection for them, under other callers' requests.
            let detail =
                "the request's trailers are larger than the \(limit) bytes that \(link.endpoint) takes"
            stream.take()?.reset(.cancel)
            return loop.spawn { [self] in fail(.fault(.badRequest, detail: detail), fate: .unknown) }
        }
        stream?.end(trailers: trailers)
        isRequestWhole = true
        if response == .whole { leave() }
    }

    func setReading(_ isReading: Bool) { stream?.setReading(isReading) }

    func release() {}

    func close() {
        receiver = nil
        stream.take()?.reset(.cancel)
    }

    func checkProgress(at now: Moment) {
        let timeout = response == .awaited ? link.limits.responseTimeout : link.limits.streamTimeout
        guard lastProgress + timeout <= now else { return }
        // The whole connection may have gone silent, so later requests get another.
        connection.retire()
        let refusal = link.timeoutRefusal(after: timeout)
        if response == .awaited, isRequestWhole { link.noteStall(of: timeout, refusal) }
        fail(refusal, fate: .unknown)
    }

    // MARK: The response

    func received(head block: HeaderBlock, endsStream: Bool) {
        mayBeStale = false
        lastProgress = loop.now
        connection.liveness.receivedMessage()
        connection.liveness.receivedAnswer()
        link.noteAnswer()
        do {
            let head = try block.response(
                answering: method, acceptsTrailers: acceptsTrailers, endsStream: endsStream)
            try check.headCame(head, endsStream: endsStream)
            if !head.isInterim { response = .streaming }
            receiver?.receive(head)
        } catch {
            refuse(error)
        }
    }

    func received(data: Bytes) {
        lastProgress = loop.now
        connection.liveness.receivedMessage()
        do { try check.dataCame(count: data.count) } catch { return refuse(error) }
        receiver?.receive(body: data)
    }

    func receivedEnd(trailers: Result<Fields?, MessageError>) {
        do {
            let fields = try trailers.get()
            try check.endCame()
            let receiver = receiver
            response = .whole
            if isRequestWhole { leave() }
            receiver?.receiveEnd(trailers: fields)
        } catch {
            refuse(error)
        }
    }

    func writabilityChanged(_ isWritable: Bool) { receiver?.originWritabilityChanged(isWritable) }

    func streamClosed(_ code: HTTP2Code) {
        guard receiver != nil else { return }
        if let loss = connection.loss, code != .refusedStream {
            return fail(
                loss.refusal, fate: mayBeStale && loss.couldBeIdleness ? .metStaleConnection : .unknown)
        }
        if stream?.wasResetHere == true {
            let reason = "it broke the rules of HTTP/2, so the gateway reset the stream (\(code))"
            return fail(link.badResponse(reason), fate: .unknown)
        }
        if code == .http11Required { link.plan.pool.requireHTTP1() }
        let wasTurnedAway = response == .awaited && (code == .refusedStream || code == .http11Required)
        let action = code == .refusedStream ? "did not take the request" : "reset the stream"
        let refusal = Refusal.fault(.connectionTerminated, detail: "\(link.endpoint) \(action) (\(code))")
        if response == .awaited, !wasTurnedAway { link.noteUnanswered(refusal) }
        fail(refusal, fate: wasTurnedAway ? .unprocessed : .reset(code))
    }

    /// The exchange is done. The stream is kept, so that a time-out can reset it if the origin never takes the rest of the request.
    private func leave() {
        receiver = nil
        stream?.setReading(true)
    }

    private func refuse(_ error: MessageError) {
        stream.take()?.reset(.protocolError)
        fail(link.badResponse(error.reasonAndAdvice), fate: .unknown)
    }

    private func fail(_ refusal: Refusal, fate: RequestFate) {
        let receiver = receiver
        close()
        receiver?.originFailed(refusal, fate: fate)
    }
}
