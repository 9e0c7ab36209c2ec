import Addresses
import EventLoop
import Support

/// Finds the addresses of one host: each of its candidate names in turn, with the IPv4 and IPv6 questions
/// side by side. Both families always come from the same name.
final class Lookup {
    /// How long one family's answer waits for the other's, which some servers and firewalls never send.
    private static let grace = Duration.milliseconds(300)
    /// Half an answer is kept only briefly, since the other half may come next time.
    private static let partialLifetime = Duration.seconds(5)

    private let loop: EventLoop
    private let client: AresClient
    private let completion: (Answer) -> Void
    private var candidates: ArraySlice<HostName>
    /// The name being asked for. Nil once the look-up has ended.
    private var name: HostName?
    private var answers: [AresClient.Family: Answer] = [:]
    private var graceTimer: Timer?
    /// The first failure that says more than that a name has no address.
    private var serverFailure: ResolutionFailure?

    init(
        of candidates: [HostName], with client: AresClient, on loop: EventLoop,
        completion: @escaping (Answer) -> Void
    ) {
        self.candidates = candidates[...]
        self.client = client
        self.loop = loop
        self.completion = completion
    }

    func start() { askForNextName(after: .noAddress) }

    private func askForNextName(after failure: ResolutionFailure) {
        guard let next = candidates.popFirst() else { return finish(.failure(serverFailure ?? failure)) }
        name = next
        answers = [:]
        for family in AresClient.Family.allCases {
            client.look(up: next, in: family) { [self] answer in
                if name == next { receive(answer, for: family) }
            }
        }
    }

    private func receive(_ answer: Answer, for family: AresClient.Family) {
        answers[family] = answer
        guard answers.count < AresClient.Family.allCases.count else { return concludeName() }
        let standsAlone =
            switch answer {
            case .success(let found): family == .ipv4 || found.addresses.contains(where: \.isPreferredToIPv4)
            // Some servers wrongly deny a name that only lacks IPv6 addresses (RFC 4074).
            case .failure(let failure): family == .ipv4 && failure.cause == .noSuchName
            }
        if standsAlone { graceTimer = loop.after(Self.grace, concludeName) }
    }

    private func concludeName() {
        graceTimer?.cancel()
        var found: [Resolution] = []
        var failures: [ResolutionFailure] = []
        for answer in AresClient.Family.allCases.compactMap({ answers[$0] }) {
            switch answer {
            case .success(let resolution): found.append(resolution)
            case .failure(let failure): failures.append(failure)
            }
        }
        let unanswered = failures.filter { $0.cause == .timeout || $0.cause == .serverFailure }
        if let lifetime = found.map(\.lifetime).min() {
            let isWhole = unanswered.isEmpty && answers.count == AresClient.Family.allCases.count
            let resolution = Resolution(
                addresses: Self.inOrderOfPreference(found.flatMap(\.addresses)),
                lifetime: isWhole ? lifetime : min(lifetime, Self.partialLifetime))
            return finish(.success(resolution))
        }
        // The name may exist, so a later candidate could be another host than the one that was meant.
        if let timeout = failures.first(where: \.timedOut) { return finish(.failure(timeout)) }
        serverFailure = serverFailure ?? unanswered.first
        askForNextName(after: failures.first ?? .noAddress)
    }

    private func finish(_ answer: Answer) {
        name = nil
        completion(answer)
    }

    private static func inOrderOfPreference(_ addresses: [IPAddress]) -> [IPAddress] {
        let ipv4 = addresses.filter(\.isV4)
        let ipv6 = addresses.filter { !$0.isV4 }
        return ipv6.first?.isPreferredToIPv4 == true ? ipv6 + ipv4 : ipv4 + ipv6
    }
}

extension IPAddress {
    /// For an IPv6 address: whether this machine has a route to it, from an address of the same reach (RFC 6724).
    fileprivate var isPreferredToIPv4: Bool { routeSource?.isPublic == isPublic }
}
