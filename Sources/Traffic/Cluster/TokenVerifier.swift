// Cluster finds out which Kubernetes service account a token stands for. `TokenVerifier` is what the workers
// ask. `ServiceAccountToken` checks a signature and `ServiceAccountClaims` the rest. `KeyFetcher` gets the cluster's
// keys, when `KeyState` says that they are due.

import EventLoop
import PKI
import Policy
import Support

/// Checks tokens for every loop. A signature is checked once, on another thread, and what the token says is kept.
package final class TokenVerifier: Sendable {
    package enum Failure: Error {
        case refused(TokenRefusal)
        /// No token can be checked, whatever it is.
        case noKeys(Problem)
    }

    /// How the cluster's keys are doing.
    package struct Health: Sendable {
        package let hasKeys: Bool
        package let hasEverHadKeys: Bool
        /// Why the last fetch failed.
        package let problem: Problem?
    }

    private typealias Digest = [UInt8]

    private struct State {
        /// Nil while no caller is known by a service account.
        var keyState: KeyState?
        /// The tokens that the keys in use have signed.
        var verified: [Digest: ServiceAccountClaims] = [:]
        var cacheLimit = 0
        var isFetching = false
    }

    /// How long a token waits for a fetch, and how often it looks whether that has ended.
    private static let fetchWait = Duration.seconds(5)
    private static let pollInterval = Duration.milliseconds(20)

    private let state = Guarded(State())
    private let checks = SingleFlight<Digest, Result<ServiceAccountClaims, TokenRefusal>>()
    private let fetcher = Guarded<LoopBound<KeyFetcher>?>(nil)

    package init() {}

    /// Nil while no caller is known by a service account.
    package var health: Health? {
        state.withLock { $0.keyState }.map {
            Health(hasKeys: $0.keys(at: .now) != nil, hasEverHadKeys: $0.fetched != nil, problem: $0.problem)
        }
    }

    /// The account of a token that was valid at `time`. It may wait on `loop` for the keys.
    package func account(of token: [UInt8], at time: Timestamp, on loop: EventLoop) async throws(Failure)
        -> ServiceAccount
    {
        guard token.count <= ServiceAccountToken.sizeLimit else { throw .refused(.malformed) }
        do { return try await verifyFetchingKeys(token, at: time, on: loop) } catch {
            if case .refused(.unknownKey) = error, health?.problem != nil {
                throw .refused(.unknownKeyWhileFetchesFail)
            }
            throw error
        }
    }

    private func verifyFetchingKeys(_ token: [UInt8], at time: Timestamp, on loop: EventLoop)
        async throws(Failure)
        -> ServiceAccount
    {
        do { return try await verify(token, at: time) } catch {
            if case .refused(let refusal) = error, refusal != .unknownKey { throw error }
            guard await awaitNewerKeys(on: loop) else { throw error }
            return try await verify(token, at: time)
        }
    }

    private func verify(_ token: [UInt8], at time: Timestamp) async throws(Failure) -> ServiceAccount {
        let digest = token.sha256
        let (keyState, known) = state.withLock { ($0.keyState, $0.verified[digest]) }
        guard let keyState, let trusted = keyState.keys(at: .now) else {
            throw .noKeys(keyState?.problem ?? Problem("they have not been fetched yet"))
        }
        do throws(TokenRefusal) {
            let claims =
                if let known { known } else { try await check(token, digest: digest, against: trusted) }
            return try claims.account(from: trusted.issuer, for: keyState.settings.audience, at: time)
        } catch {
            throw .refused(error)
        }
    }

    private func check(_ token: [UInt8], digest: Digest, against trusted: IssuerKeys)
        async throws(TokenRefusal)
        -> ServiceAccountClaims
    {
        try await checks.run(digest) {
            await WorkerPool.computing.run {
                Result { () throws(TokenRefusal) in
                    let claims = try ServiceAccountToken(token).claims(signedByOneOf: trusted.keys)
                    self.keep(claims, of: digest, verifiedBy: trusted)
                    return claims
                }
            }
        }.get()
    }

    private func keep(_ claims: ServiceAccountClaims, of digest: Digest, verifiedBy trusted: IssuerKeys) {
        state.withLock { state in
            // A key that was withdrawn during the check must leave nothing behind.
            guard state.keyState?.fetched?.keys == trusted else { return }
            if state.verified.count >= state.cacheLimit { state.verified = [:] }
            state.verified[digest] = claims
        }
    }

    /// Asks for a fetch unless there was one just now, and waits for any that is under way. False if none is.
    private func awaitNewerKeys(on loop: EventLoop) async -> Bool {
        let (asks, waits) = state.withLock { state in
            let asks = !state.isFetching && state.keyState?.takeDemand(at: .now) == true
            if asks { state.isFetching = true }
            return (asks, state.isFetching)
        }
        if asks { fetcher.withLock { $0 }?.post { $0.fetchNow() } }
        let deadline = loop.now + Self.fetchWait
        while state.withLock({ $0.isFetching }), loop.now < deadline { await loop.sleep(Self.pollInterval) }
        return waits
    }

    // MARK: The fetcher's calls

    func attach(_ bound: LoopBound<KeyFetcher>) { fetcher.withLock { $0 = bound } }

    /// Call it before the workers have the new rules, so that no new caller is judged by the old settings.
    package func apply(_ configuration: Configuration) {
        let now = ContinuousClock.now
        change { state in
            state.cacheLimit = configuration.limits.cacheEntries
            state.keyState = configuration.kubernetes.map { KeyState($0, after: state.keyState, at: now) }
        }
    }

    /// The settings to fetch by, if a fetch is due or has been asked for. `endFetch` must follow.
    func beginFetchIfDue() -> KubernetesSettings? {
        state.withLock { state in
            state.isFetching = state.keyState.map { state.isFetching || $0.nextFetch <= .now } ?? false
            return state.isFetching ? state.keyState?.settings : nil
        }
    }

    func endFetch(by settings: KubernetesSettings, with outcome: Result<IssuerKeys, Problem>) {
        change { state in
            // After a reload the fetch is made again, and whoever waits goes on waiting.
            guard state.keyState?.settings == settings else { return }
            state.keyState?.note(outcome, at: .now)
            state.isFetching = false
        }
    }

    /// Forgets every token if the keys have changed.
    private func change(_ edit: (inout State) -> Void) {
        state.withLock { state in
            let before = state.keyState?.fetched?.keys
            edit(&state)
            if state.keyState?.fetched?.keys != before { state.verified = [:] }
        }
    }
}
