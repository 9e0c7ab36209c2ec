import EventLoop
import Support
import TLS
import Testing

@testable import Proxy
@testable import Upstream

/// Everything that serves a connection is freed when it closes, however that comes about.
@Suite struct OwnershipTests {
    enum Ending: CaseIterable { case whole, originResets, callerResets, webSocket }

    private struct Watched {
        let name: String
        weak var object: AnyObject?
    }

    /// An exchange or a relay holds its session, and an origin's connection its plan, so none can outlive these.
    private static func watch(_ worker: Worker) throws -> [Watched] {
        let session = try #require(worker.sessions.values.first)
        let handler: any ConnectionHandler = try #require(session.handler)
        let plan: RoutePlan = try #require(session.lastTarget?.pipeline?.plan)
        return [
            Watched(name: "session", object: session),
            Watched(name: "handler", object: handler),
            Watched(name: "plan", object: plan),
        ]
    }

    @Test(arguments: Ending.allCases) func nothingOutlivesItsConnection(ending: Ending) throws {
        let proxy = try InProcessProxy()
        try proxy.run {
            let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n"
            let fields = ending == .webSocket ? upgrade : ""
            let caller = try await proxy.call("GET http://a.test/ HTTP/1.1\r\nHost: a.test\r\n\(fields)\r\n")
            let origin = try await proxy.origin()
            _ = try await origin.text(endingIn: "\r\n\r\n")
            let watched = try Self.watch(proxy.worker)

            let head =
                ending == .webSocket
                ? "101 Go\r\n\(upgrade)" : "200 OK\r\nContent-Length: \(ending == .whole ? 2 : 9)\r\n"
            origin.write(Array("HTTP/1.1 \(head)\r\nok".utf8))
            _ = try await caller.text(endingIn: "ok")
            if ending == .originResets { origin.reset() }
            if ending == .callerResets { caller.reset() } else { caller.close() }
            try await proxy.wait(for: "the origin's turn to close") { ending == .whole || origin.end != nil }
            origin.close()

            // New rules drop the plans and the shared targets, which are caches.
            proxy.worker.apply(proxy.worker.upstream.configuration)
            try? await proxy.wait(for: "everything to be freed") { watched.allSatisfy { $0.object == nil } }
            #expect(watched.filter { $0.object != nil }.map(\.name) == [])
        }
    }
}
