import Console
import KeyAgent
import Keychain
import Policy
import Renewal
import Support
import Telemetry

/// Starts each identity's renewal when it is due. When that is, and how earlier attempts went, is in the
/// keychain, so every replica of a fleet reports the same, whichever of them made the attempts.
struct RenewalScheduler {
    /// This process's own failures in a row, which count when the keychain could not be told of them.
    private struct OwnFailures {
        let count: Int
        let last: Problem
        let pausedUntil: Timestamp
    }

    private struct Tracked {
        var declared: DeclaredIdentity
        /// Nil until the keychain has been asked at its present revision.
        var standing: Result<RenewalStanding, Problem>?
        /// The certificate's dates as last read. A new certificate clears `ownFailures`.
        var life: ClosedRange<Timestamp>?
        var ownFailures: OwnFailures?
        var isUnderWay = false
    }

    /// The attempts that have ended, each with its failure if it had one.
    private final class FinishedAttempts: Sendable {
        let list = Guarded<[(name: String, failure: Problem?)]>([])
    }

    private static let attemptsAtOnce = 8

    private let upkeep: Upkeep
    private let finished = FinishedAttempts()
    private var tracked: [String: Tracked] = [:]
    private var connector = AgentConnector()
    private var knownRevision: Int?

    init(for upkeep: Upkeep) { self.upkeep = upkeep }

    var report: [UpkeepReport.Identity] {
        tracked.values.compactMap(Self.report).sorted { $0.name < $1.name }
    }

    mutating func check(_ served: Upkeep.Served) {
        track(served.configuration.identities)
        collectFinishedAttempts()
        readStandings(at: served)
        let room = Self.attemptsAtOnce - tracked.values.count(where: \.isUnderWay)
        let ready = tracked.values.filter { Self.isReady($0, at: .now) }.map(\.declared)
        for identity in ready.prefix(max(0, room)) { start(identity, under: served) }
    }

    private mutating func track(_ identities: [DeclaredIdentity]) {
        // An attempt that is under way is remembered, so that a second cannot start beside it.
        var next = tracked.filter(\.value.isUnderWay)
        for identity in identities {
            next[identity.name] = tracked[identity.name] ?? Tracked(declared: identity)
            next[identity.name]?.declared = identity
        }
        tracked = next
    }

    private mutating func collectFinishedAttempts() {
        for (name, failure) in finished.list.withLock({ exchange(&$0, with: []) }) {
            guard var state = tracked[name] else { continue }
            let count = (state.ownFailures?.count ?? 0) + 1
            let pause = RenewalState.pause(
                afterFailures: count, certificateEnds: state.life?.upperBound, at: .now)
            state.ownFailures = failure.map { OwnFailures(count: count, last: $0, pausedUntil: .now + pause) }
            state.isUnderWay = false
            state.standing = nil
            tracked[name] = state
        }
    }

    private mutating func readStandings(at served: Upkeep.Served) {
        guard !tracked.isEmpty else { return }
        let agent = Result { () throws(KeychainError) in try connector.agent(at: served.site) }
        let revision = try? agent.get().revision()
        for (name, var state) in tracked {
            let known = try? state.standing?.get()
            guard known == nil || revision == nil || revision != knownRevision else { continue }
            do throws(KeychainError) {
                let standing = try agent.get().renewalStanding(of: name)
                if standing.life != state.life || standing.due > .now { state.ownFailures = nil }
                state.life = standing.life
                state.standing = .success(standing)
            } catch {
                state.standing = .failure(error.problem)
            }
            tracked[name] = state
        }
        knownRevision = revision
    }

    private static func isReady(_ state: Tracked, at now: Timestamp) -> Bool {
        guard state.declared.renewal != nil, !state.isUnderWay, case .success(let standing)? = state.standing
        else { return false }
        return standing.isReadyToRenew(at: now) && (state.ownFailures?.pausedUntil ?? now) <= now
    }

    private mutating func start(_ identity: DeclaredIdentity, under served: Upkeep.Served) {
        guard let settings = identity.renewal else { return }
        let name = identity.name
        tracked[name]?.isUnderWay = true
        do {
            try upkeep.startAttempt { [upkeep, finished] in
                let failure = Self.attempt(name, settings, under: served) { upkeep.phase == .stopped }
                finished.list.withLock { $0.append((name, failure)) }
            }
        } catch {
            finished.list.withLock { $0.append((name, error)) }
        }
    }

    /// Blocks until the attempt is over, and logs it. Returns its failure, if it had one.
    private static func attempt(
        _ name: String, _ settings: RenewalSettings, under served: Upkeep.Served,
        isCancelled: @escaping () -> Bool
    ) -> Problem? {
        let fields: JSON = ["identity": name, "issuer": settings.issuerName]
        do throws(KeychainError) {
            var connector = AgentConnector()
            let agent = try connector.agent(at: served.site)
            let issuer: any Issuing
            switch settings.issuer {
            case .command(let words, let folder):
                issuer = CommandIssuer(
                    words, in: folder, identity: name, timeout: settings.timeout, isCancelled: isCancelled)
            case .vault(let vault):
                issuer = VaultProcess(
                    identity: name, vault: vault, timeout: settings.timeout, served: served, keychain: agent,
                    isCancelled: isCancelled)
            }
            if let event = try Renewer(of: name, settings, in: agent, through: issuer).renewIfDue() {
                ServerLog.write(
                    .identityRenewed, fields.adding(["serial": event.serialNumber, "stage": event.stage]))
            }
            return nil
        } catch {
            ServerLog.write(.renewalFailed, level: .error, fields.adding(.object(error.problem.logFields)))
            return error.problem
        }
    }

    private static func report(_ state: Tracked) -> UpkeepReport.Identity? {
        guard let outcome = state.standing else { return nil }
        let standing = try? outcome.get()
        var report = UpkeepReport.Identity(name: state.declared.name)
        guard state.declared.renewal != nil else {
            // Whatever writes the files renews by its own rule, which for the usual tools is before this.
            report.setDue(standing?.life.map { $0.upperBound - ($0.upperBound - $0.lowerBound) / 10 })
            return report
        }
        report.setDue(standing?.due)
        switch outcome {
        case .failure(let problem):
            report.setFailures(1, last: problem)
        case .success(let standing):
            if let own = state.ownFailures, own.count > standing.state.failures {
                report.setFailures(own.count, last: own.last)
            } else {
                report.setFailures(standing.state.failures, last: standing.state.lastFailure)
            }
        }
        return report
    }
}
