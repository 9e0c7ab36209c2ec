import HTTP
import Support
import TLS
import Testing
import Upstream

@testable import Proxy

private final class Step: RequestStep {
    private let outcome: StepOutcome
    private let refusal: Refusal?
    private let field: String
    private let watcher: (any ResponseWatcher)?

    init(
        outcome: StepOutcome = .done, refusal: Refusal? = nil, field: String = "X-Step",
        watcher: (any ResponseWatcher)? = nil
    ) {
        self.outcome = outcome
        self.refusal = refusal
        self.field = field
        self.watcher = watcher
    }

    func run(on request: inout OutboundRequest) throws(Refusal) -> StepOutcome {
        if let refusal { throw refusal }
        if outcome == .mustWait { return outcome }
        if case .needsBody = outcome, request.body == nil { return outcome }
        edit(&request)
        return .done
    }

    func runWaiting(on request: inout OutboundRequest) async throws(Refusal) { edit(&request) }

    private func edit(_ request: inout OutboundRequest) {
        let value = "\(request.edits.fields.count) before, \(request.body?.count ?? -1) bytes"
        request.edits.set(RequestEdits.Field(name: field, value: Array(value.utf8), isSecret: false))
        if let watcher { request.watchers.append(watcher) }
    }
}

/// Holds the whole body back, and then lets it through backwards.
private final class Reverser: ResponseWatcher {
    private var held: [UInt8] = []

    var mayAskToResend: Bool { false }
    func review(_ head: inout ResponseHead, answersResend: Bool) -> Bool { false }
    func pass(_ body: Bytes, to next: (Bytes) -> Void) { held += body }

    func end(trailers: Fields?, to next: (Bytes) -> Void) -> Fields? {
        Array(held.reversed()).withUnsafeBytes(next)
        return trailers
    }
}

@Suite struct PipelineTests {
    private static let get = "GET http://a.test/ HTTP/1.1\r\nHost: a.test\r\nx-b: the caller's\r\n\r\n"
    private static let post = "POST http://a.test/ HTTP/1.1\r\nHost: a.test\r\n"

    @Test func stepsEditInOrderWhetherOrNotTheyWaitAndWatchTheResponse() throws {
        let proxy = try InProcessProxy(steps: [
            Step(field: "X-A"), Step(outcome: .mustWait, field: "X-B", watcher: Reverser()),
            Step(field: "X-C"),
        ])
        try proxy.run {
            let caller = try await proxy.call(Self.get)
            let origin = try await proxy.origin()
            let fields = try await origin.text(endingIn: "\r\n\r\n").split(separator: "\r\n").dropFirst(2)
            #expect(fields == ["X-A: 0 before, 0 bytes", "X-B: 1 before, 0 bytes", "X-C: 2 before, 0 bytes"])
            origin.write(Array("HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nabc".utf8))
            #expect(try await caller.text(endingIn: "cba").hasPrefix("HTTP/1.1 200 OK"))
        }
    }

    @Test func aStepThatRefusesLetsNothingReachTheOrigin() throws {
        let proxy = try InProcessProxy(steps: [
            Step(), Step(refusal: .fault(.tooManyRequests, detail: "not now")),
        ])
        try proxy.run {
            let answer = try await proxy.call(Self.get).text(endingIn: "Not now.\n")
            #expect(answer.hasPrefix("HTTP/1.1 429 too-many-requests"))
            #expect(proxy.originConnections == 0)
        }
    }

    @Test func aStepGetsTheWholeBodyBeforeAnythingLeaves() throws {
        let proxy = try InProcessProxy(steps: [Step(outcome: .needsBody(limit: 10))])
        try proxy.run {
            let caller = try await proxy.call(
                Self.post + "Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n")
            #expect(try await caller.text(endingIn: "\r\n\r\n") == "HTTP/1.1 100 Continue\r\n\r\n")
            #expect(proxy.originConnections == 0)
            caller.write(Array("2\r\nab\r\n3\r\ncde\r\n0\r\n\r\n".utf8))
            let request = try await proxy.origin().text(endingIn: "5\r\nabcde\r\n0\r\n\r\n")
            #expect(request.contains("X-Step: 0 before, 5 bytes"))
        }
    }

    @Test(arguments: ["Content-Length: 5\r\n\r\n", "Transfer-Encoding: chunked\r\n\r\n5\r\nabcde"])
    func aBodyOverAStepsLimitIsRefused(rest: String) throws {
        let proxy = try InProcessProxy(steps: [Step(outcome: .needsBody(limit: 4))])
        try proxy.run {
            let answer = try await proxy.call(Self.post + rest).text(endingIn: "limit.\n")
            #expect(answer.hasPrefix("HTTP/1.1 413 body-too-large"))
            #expect(answer.contains("larger than 4 bytes; `limits.signed_body_bytes`"))
            #expect(proxy.originConnections == 0)
        }
    }
}
