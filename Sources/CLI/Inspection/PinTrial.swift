import Addresses
import PinLifecycle
import Policy
import Support
import Trust
import Upstream

/// What candidate pin files would do to the chains that hosts have served lately.
package struct PinTrial {
    package let results: [PinDryRun.Result]
    /// The patterns that the candidates pin, and that none of the chains puts to the test.
    package let untested: [HostPattern]

    /// `trial` is the configuration with the candidates in it, and `current` is today's, if it loads.
    package init(
        of trial: Configuration, replacing current: Configuration?, on chains: [PassedChain],
        enforcingAll: Bool
    ) {
        let dryRun = PinDryRun(of: trial, replacing: current, enforcingAll: enforcingAll, at: .now)
        untested = dryRun.untested(by: chains)
        results = chains.map { chain in
            guard let refusal = trial.refusalOfEveryConnection(to: chain.endpoint) else {
                return dryRun.replay(chain)
            }
            // Pin files cannot grant or deny access, so the candidates have no part in this refusal.
            let finding = Finding(kind: .denied, detail: refusal.detail, fix: refusal.fix ?? "")
            let place = trial.rules.rule(for: chain.endpoint).place(of: .action)
            return PinDryRun.Result(alreadyBlocked: chain, by: finding, at: place)
        }
    }

    /// The endpoints that pass today, and that the candidates would block.
    package var broken: [Endpoint] {
        results.filter { $0.outcome == .blocked }.map(\.chain.endpoint).distinct
    }
}
