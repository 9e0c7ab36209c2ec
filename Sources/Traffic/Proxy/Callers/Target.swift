import Addresses
import HTTP
import Journal
import Policy
import Support
import Upstream

/// Who asked for what. On a kept-alive connection, one request's target is nearly always the next one's too,
/// so it keeps the words that it was made from to compare them.
final class Target {
    let destination: Destination
    let caller: Caller?
    let login: CallerLogin?
    /// Whether the request's own Host field names the destination, and can be passed on.
    let hasFittingHost: Bool
    /// The generation of the rules under which the caller was identified.
    let generation: Int
    /// What to put in the journal for each request, under a rule with `action: report`. Empty inside a
    /// tunnel, which has been reported itself. An array, since an optional would make every target large.
    var reports: [Violation] = []
    /// The last pipeline that was made for the destination. It may be out of date.
    private(set) var pipeline: RequestPipeline?

    private let form: RequestHead.Form
    private let authority: [UInt8]
    private let host: [UInt8]?
    private let authorization: [UInt8]?

    init(
        _ destination: Destination, of head: RequestHead, caller: Caller?, login: CallerLogin?,
        generation: Int
    ) {
        self.destination = destination
        self.caller = caller
        self.login = login
        self.generation = generation
        hasFittingHost = head.host.map { destination.endpoint.isNamed(by: $0) } ?? false
        form = head.form
        authority = Array(head.authority)
        host = head.host.map(Array.init)
        authorization = head.proxyAuthorization.map(Array.init)
    }

    func fits(_ head: RequestHead, generation current: Int) -> Bool {
        generation == current && form == head.form
            && head.has(authority: authority, host: host, authorization: authorization)
    }

    /// The pipeline under the current rules, unless the route's plan has yet to be made.
    func knownPipeline(on worker: Worker) -> RequestPipeline? {
        if let pipeline, pipeline.plan.isCurrent { return pipeline }
        pipeline = worker.upstream.knownPlan(for: destination).map(worker.pipeline(for:))
        return pipeline
    }

    func pipeline(on worker: Worker) async throws(Refusal) -> RequestPipeline {
        if let known = knownPipeline(on: worker) { return known }
        let made = worker.pipeline(for: try await worker.upstream.plan(for: destination))
        pipeline = made
        return made
    }

    /// The Host to send in place of the caller's, or nil to keep that. The URL overrules the Host field
    /// (RFC 9112), and an upgrade may have changed the port.
    func replacementHost(on link: OriginLink) -> String? {
        if hasFittingHost, link.port == destination.endpoint.port { return nil }
        return link.port == link.scheme.defaultPort ? link.endpoint.host.bracketed : link.endpoint.description
    }
}

/// Lets the connections that ask for the same thing in the same words hold one `Target` between them.
struct SharedTargets {
    private var targets: [Destination: Target] = [:]

    /// An equal target that is already in use, or else the one given.
    mutating func share(_ target: Target, of head: RequestHead, keepingUpTo limit: Int) -> Target {
        let isPersonal =
            target.login != nil || head.proxyAuthorization != nil || target.destination.owner != nil
        guard !isPersonal, target.hasFittingHost, target.reports.isEmpty else { return target }
        if let known = targets[target.destination], known.fits(head, generation: target.generation) {
            return known
        }
        if targets.count >= limit { targets.removeAll() }
        targets[target.destination] = target
        return target
    }
}
