import Addresses
import EventLoop
import Support

/// Finds the addresses of one host: each of its candidate names in turn, with the IPv4 and IPv6 questions
/// side by side. Both families always come from the same name.
final class Lookup {
    /// How long one family's answer waits for the other's, which some servers and firewalls never send.
    private static let grace = Duration.milliseconds(300)

    private let loop: EventLoop
    private let client: AresClient
    private let completion: (Answer) -> Void
    private var candidates: ArraySlice<HostName>
    /// The name being asked for. Nil once the look-up has ended.
    private var name: HostName?
    private var answers = FamilyAnswers(isPreferredToIPv4: \.isPreferredToIPv4)
    private var graceTimer: Timer?
    /// The first failure of a server. If no name has an address, it is reported in place of the last failure.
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
        answers = FamilyAnswers(isPreferredToIPv4: \.isPreferredToIPv4)
        for family in AddressFamily.allCases {
            client.look(up: next, in: family) { [self] answer in
                if name == next { receive(answer, for: family) }
            }
        }
    }

    private func receive(_ answer: Answer, for family: AddressFamily) {
        switch answers.add(answer, for: family) {
        case .over: concludeName()
        case .briefly: graceTimer = loop.after(Self.grace, concludeName)
        case .forOtherFamily: break
        }
    }

    private func concludeName() {
        graceTimer?.cancel()
        switch answers.conclusion {
        case .final(let answer):
            finish(answer)
        case .tryNextName(let failure):
            if serverFailure == nil, failure.isInconclusive { serverFailure = failure }
            askForNextName(after: failure)
        }
    }

    private func finish(_ answer: Answer) {
        name = nil
        completion(answer)
    }
}

extension IPAddress {
    /// For an IPv6 address: whether this machine has a route to it, from an address of the same reach (RFC 6724).
    fileprivate var isPreferredToIPv4: Bool { routeSource?.isPublic == isPublic }
}
