import Addresses
import PinLifecycle
import Policy
import Support
import Trust
import Upstream

/// What candidate pin files would do to the chains that hosts have served lately.
package struct PinTrial {
    /// Of the chains that passed.
    package let results: [PinDryRun.Result]
    /// Of the chains that were refused.
    package let retrials: [PinDryRun.Retrial]
    /// The patterns on trial that have pins, and that none of the chains puts to the test.
    package let untested: [HostPattern]

    /// `trial` is the configuration with the candidates in it, and `current` is today's, if it loads.
    package init(
        of trial: Configuration, replacing current: Configuration?, on history: ChainHistory,
        enforcingAll: Bool
    ) {
        /// Pin files cannot grant or deny access, so the candidates have no part in such a refusal.
        func denial(of endpoint: Endpoint) -> Finding? {
            trial.refusalOfEveryConnection(to: endpoint).map {
                Finding(kind: .denied, detail: $0.detail, fix: $0.fix ?? "")
            }
        }
        let dryRun = PinDryRun(of: trial, replacing: current, enforcingAll: enforcingAll, at: .now)
        untested = dryRun.untested(by: history.passed.map(\.endpoint) + history.refused.map(\.endpoint))
        results = history.passed.map { chain in
            guard let finding = denial(of: chain.endpoint) else { return dryRun.replay(chain) }
            let place = trial.rules.rule(for: chain.endpoint).place(of: .action)
            return PinDryRun.Result(alreadyBlocked: chain, by: finding, at: place)
        }
        retrials = history.refused.map { chain in
            guard let finding = denial(of: chain.endpoint) else { return dryRun.replay(chain) }
            return PinDryRun.Retrial(stillRefused: chain, by: finding)
        }
    }

    /// The endpoints that pass today, and that the candidates would block.
    package var broken: [Endpoint] {
        results.filter { $0.outcome == .blocked }.map(\.chain.endpoint).distinct
    }
}
