import KeySource
import PKI
import Support

/// What the key agent last said of each identity that the rules name. Each identity takes a request of its
/// own, so a readiness check asks about only a few, and the next check goes on from there.
final class IdentitySurvey: Sendable {
    struct Finding: Sendable {
        let name: String
        let certificate: Result<Certificate, Problem>
        /// Its certificate, or its issuer's if that ends sooner.
        let firstToExpire: Certificate?
        fileprivate let version: KeychainFacts.Version
    }

    private struct State {
        var names: Set<String> = []
        var sortedNames: [String] = []
        var findings: [String: Finding] = [:]
        /// Where in `sortedNames` the next sample begins.
        var nextSample = 0
    }

    static let sampleSize = 32

    private let keys: any IdentitySource
    private let state = Guarded(State())

    init(of keys: any IdentitySource) { self.keys = keys }

    /// In order of name. An identity that has not been asked about yet is left out.
    var findings: [Finding] {
        state.withLock { state in state.sortedNames.compactMap { state.findings[$0] } }
    }

    /// Sets the identities that the rules name, and forgets any others.
    func expect(_ names: Set<String>) {
        state.withLock { state in
            guard names != state.names else { return }
            state.names = names
            state.sortedNames = names.sorted()
            state.findings = state.findings.filter { names.contains($0.key) }
        }
    }

    /// Brings every finding up to date, blocking while the agent answers.
    func refreshAll(to version: KeychainFacts.Version) {
        refresh(state.withLock { $0.sortedNames }, to: version)
    }

    /// Brings the next `sampleSize` findings up to date, blocking while the agent answers.
    func refreshSample(to version: KeychainFacts.Version) {
        let sample = state.withLock { state in
            if state.nextSample >= state.sortedNames.count { state.nextSample = 0 }
            let sample = Array(state.sortedNames[state.nextSample...].prefix(Self.sampleSize))
            state.nextSample += sample.count
            return sample
        }
        refresh(sample, to: version)
    }

    /// An identity that was unavailable is asked for again even at the same version, since its hardware
    /// token may have been plugged back in.
    private func refresh(_ names: [String], to version: KeychainFacts.Version) {
        for name in names {
            let known = state.withLock { $0.findings[name] }
            if let known, known.version == version, known.certificate.problem == nil { continue }
            let identity = Result { () throws(Problem) in try keys.identity(named: name) }
            let pair = (try? identity.get()).map { [$0.certificate] + $0.issuers.prefix(1) } ?? []
            let finding = Finding(
                name: name, certificate: identity.map(\.certificate),
                firstToExpire: pair.min { $0.notAfter < $1.notAfter }, version: version)
            state.withLock { $0.findings[name] = finding }
        }
    }
}
