import Addresses
import HTTP
import Support
import Telemetry

/// Who a connection is dialled for.
package struct Requester: Sendable {
    /// The gateway itself.
    package static let gateway = Requester(client: nil, gatewaysPassed: [])

    let client: SocketAddress?
    /// The gateways that the caller's CONNECT has come through, by the names that they give in Via.
    let gatewaysPassed: [String]
    /// Where a dial notes its phases. Nil if nobody keeps a record of them.
    private(set) var timeline: DialTimeline?
    private(set) var traceID: TraceID?

    package init(client: SocketAddress?, gatewaysPassed: [String]) {
        self.client = client
        self.gatewaysPassed = gatewaysPassed
    }

    /// The same requester, for a dial that belongs in a record.
    package func recording(_ record: ExchangeRecord, on timeline: DialTimeline) -> Requester {
        var requester = self
        requester.timeline = timeline
        requester.traceID = record.trace?.id
        return requester
    }
}

/// Notices a connection of the gateway's own that has been led back to it, by way of an address that the
/// address guard cannot know for its own, such as a balancer's.
package final class LoopGuard: Sendable {
    /// The cure for a parent proxy that is, or leads to, the gateway.
    static let advice = "point `via` at another proxy, or set `via: none` to connect directly"

    private static let namePrefix = "pingate-"
    /// More gateways in a row than this are taken for a loop.
    private static let hopLimit = 16

    private let name = namePrefix + String(UInt64.random(in: 0 ... .max), radix: 16)
    /// The random bytes of each TLS hello that has been sent and not yet answered.
    private let hellos = Guarded<Set<[UInt8]>>([])

    /// The Via field for a CONNECT to a parent proxy.
    func via(for requester: Requester) -> String {
        (requester.gatewaysPassed + [name]).map { "1.1 \($0)" }.joined(separator: ", ")
    }

    /// The gateways that a CONNECT has come through. Throws if this is one of them.
    package func gatewaysPassed(by head: RequestHead) throws(Refusal) -> [String] {
        let names = head.fields.members(ofFieldsNamed: "via")
            .compactMap { $0.split(separator: " ").dropFirst().first.map(String.init) }
            .filter { $0.hasPrefix(Self.namePrefix) && $0.count <= 32 }
        guard names.contains(name) || names.count >= Self.hopLimit else { return names }
        throw .fault(.loop, detail: "the gateway's own CONNECT came back to it; \(Self.advice)")
    }

    package func helloSent(withRandom random: [UInt8]) { _ = hellos.withLock { $0.insert(random) } }
    package func helloAnswered(withRandom random: [UInt8]) { _ = hellos.withLock { $0.remove(random) } }

    /// Throws if a caller's hello is one that the gateway has just sent.
    package func checkHello(withRandom random: [UInt8]) throws(Refusal) {
        guard hellos.withLock({ $0.contains(random) }) else { return }
        throw .fault(
            .loop,
            detail:
                "the gateway's own connection came back to its transparent listener; keep it out of the redirect"
        )
    }
}
