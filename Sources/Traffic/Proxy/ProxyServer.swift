// Proxy serves callers. `ProxyServer` runs a `Worker` on each loop, which owns a `CallerSession` for each
// connection. `ListenerHandshake` and `Tunnel` find out where a connection is going. An `Exchange` then takes
// each request through its route's `RequestPipeline` to the origin, or a `Relay` joins the two as bytes.

import Addresses
import Cluster
import Credentials
import Dispatch
import EventLoop
import Journal
import KeySource
import PKI
import Policy
import Support
import Telemetry
import Upstream

/// The running proxy: a worker for each core. Its methods block, so call them from no loop.
package final class ProxyServer: Sendable {
    private let workers: [LoopBound<Worker>]
    private let services: Upstream.Services
    private let issuer: LeafIssuer
    private let vault: CredentialVault
    private let listeners: [Socket]

    package init(
        listeners: [Socket], configuration: Configuration, workerCount: Int, services: Upstream.Services,
        logins: any LoginStore,
        tokens: TokenVerifier
    )
        throws(Problem)
    {
        let issuer = LeafIssuer(identities: services.identities)
        let vault = CredentialVault(keychain: services.identities, logins: logins)
        let quotas = Quotas()
        services.traffic.endpoints.apply(configuration)
        let bound = try zip(configuration.listeners, listeners).map { listener, socket throws(Problem) in
            try BoundListener(listener, on: socket)
        }
        var workers: [LoopBound<Worker>] = []
        for number in 1...workerCount {
            let worker = try EventLoop.start(named: "worker-\(number)") { loop throws(SystemError) in
                let upstream = Upstream(on: loop, configuration: configuration, services: services)
                return try Worker(
                    upstream, listeners: bound, issuer: issuer, quotas: quotas, tokens: tokens,
                    recipe: RequestPipeline.recipe(using: vault))
            }
            workers.append(worker)
        }
        self.workers = workers
        self.listeners = listeners
        self.services = services
        self.issuer = issuer
        self.vault = vault
    }

    /// Returns once every worker has the new rules.
    package func apply(_ configuration: Configuration) {
        services.forgetFetches()
        services.traffic.endpoints.apply(configuration)
        vault.apply(configuration.credentials)
        onEveryWorker { worker, done in
            worker.apply(configuration)
            done()
        }
    }

    package func identitiesChanged() {
        vault.keychainChanged()
        onEveryWorker { worker, done in
            worker.upstream.identitiesChanged()
            done()
        }
        issuer.authorityMayHaveChanged()
    }

    /// Returns once every worker's loop has taken a turn.
    package func pingWorkers() { onEveryWorker { _, done in done() } }

    /// Stops accepting, and lets exchanges finish. Returns whether all did in time.
    /// After a hand-over nothing waits for this process, so callers get longer to make one more request.
    package func drain(within timeout: Duration, isHandOver: Bool) -> Bool {
        let idleGrace = min(.seconds(isHandOver ? 5 : 1), timeout / 2)
        onEveryWorker { worker, done in
            worker.stopAccepting()
            done()
        }
        for listener in listeners { listener.close() }
        let deadline = ContinuousClock.now + timeout
        defer {
            vault.finishRenewals(by: deadline)
            onEveryWorker(until: .now() + .seconds(1)) { worker, done in
                worker.upstream.meter.passUsageOn()
                done()
            }
        }
        return onEveryWorker(until: .now() + .milliseconds(Int(timeout.wholeMilliseconds))) {
            $0.drain(idleGrace: idleGrace, then: $1)
        }
    }

    @discardableResult
    private func onEveryWorker(
        until deadline: DispatchTime = .distantFuture,
        _ action: @escaping @Sendable (Worker, _ done: @escaping @Sendable () -> Void) -> Void
    ) -> Bool {
        let finished = DispatchSemaphore(value: 0)
        for worker in workers { worker.post { action($0) { finished.signal() } } }
        return workers.allSatisfy { _ in finished.wait(timeout: deadline) == .success }
    }
}
