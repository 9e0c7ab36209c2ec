import HTTP
import Support
import Testing

struct HTTP2SessionTests {
    private final class Ending: HTTP2StreamHandler {
        var code: HTTP2Code?

        func received(head: HeaderBlock, endsStream: Bool) {}
        func received(data: Bytes) {}
        func receivedEnd(trailers: Result<Fields?, MessageError>) {}
        func writabilityChanged(_ isWritable: Bool) {}
        func streamClosed(_ code: HTTP2Code) { self.code = code }
    }

    /// A refused request is sent again, so a payment that has left must never be called one.
    @Test func whenTheConnectionGoesOnlyARequestThatNeverLeftIsRefused() throws {
        let session = try #require(HTTP2Session(limits: limits, acceptingStreams: nil))
        let head = HeaderList(try request("POST / HTTP/1.1\r\nHost: a\r\n\r\n"), edits: RequestEdits())
        let sent = Ending()
        let queued = Ending()
        _ = session.open(head, hasBody: true, handler: sent)
        _ = session.send(budget: .max) { _ in }
        _ = session.open(head, hasBody: true, handler: queued)
        session.closeAllStreams()
        #expect(sent.code == .cancel)
        #expect(queued.code == .refusedStream)
    }
}
