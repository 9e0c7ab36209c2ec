import Addresses
import PKI
import Support
import Synchronization
import Trust

/// Whether a chain that passed has since been refused. Every connection and ticket under the chain holds
/// the same one, on all loops.
final class ChainStanding: Sendable {
    private let withdrawn = Atomic(false)
    private let revocation = Guarded<Finding?>(nil)

    var isWithdrawn: Bool { withdrawn.load(ordering: .acquiring) }
    /// Set if it was withdrawn because a certificate is revoked.
    var revoked: Finding? { revocation.withLock { $0 } }

    fileprivate func withdraw(for finding: Finding) {
        if finding.kind == .revoked { revocation.withLock { $0 = finding } }
        withdrawn.store(true, ordering: .releasing)
    }
}

/// The standings of the chains that are in use, for all loops.
package final class ChainStandings: Sendable {
    private struct Key: Hashable {
        let endpoint: Endpoint
        /// Encoded, so that an entry keeps no parsed certificate in memory.
        let chain: [[UInt8]]

        init(endpoint: Endpoint, chain: [Certificate]) {
            self.endpoint = endpoint
            self.chain = chain.map(\.der)
        }
    }

    private struct Entry {
        weak var standing: ChainStanding?
        let checksRevocation: Bool
    }

    private struct Table {
        var entries: [Key: Entry] = [:]
        /// At this size the entries that nothing holds any more are swept out.
        var sweepSize = 64
        var revocations: [Certificate: Finding] = [:]

        mutating func remember(_ finding: Finding, of certificate: Certificate) {
            let isFull =
                revocations[certificate] == nil && revocations.count >= ChainStandings.revocationLimit
            if isFull, let other = revocations.keys.first { revocations[other] = nil }
            revocations[certificate] = finding
        }
    }

    private static let revocationLimit = 1024

    private let table = Guarded(Table())
    private let withdrawals = Atomic(0)

    /// Grows whenever a standing is withdrawn.
    package var withdrawalCount: Int { withdrawals.load(ordering: .acquiring) }

    /// The certificates that have been found to be revoked for good.
    var revocations: [Certificate: Finding] { table.withLock { $0.revocations } }

    /// Take it before the chain is judged, so that no refusal can slip in between.
    func standing(of chain: [Certificate], for admission: Admission) -> ChainStanding {
        let key = Key(endpoint: admission.endpoint, chain: chain)
        let checksRevocation = admission.requirements.revocation != .off
        return table.withLock { table in
            if table.entries.count >= table.sweepSize {
                table.entries = table.entries.filter { $0.value.standing != nil }
                table.sweepSize = max(64, 2 * table.entries.count)
            }
            let standing = table.entries[key]?.standing ?? ChainStanding()
            table.entries[key] = Entry(standing: standing, checksRevocation: checksRevocation)
            return standing
        }
    }

    /// Most refusals concern one host's rule. A revoked certificate is withdrawn from every host that checks.
    func withdraw(_ chain: [Certificate], from endpoint: Endpoint, for finding: Finding) {
        let revoked = finding.kind == .revoked ? finding.certificate ?? chain.first : nil
        let refused = table.withLock { table in
            var keys = [Key(endpoint: endpoint, chain: chain)]
            if let revoked {
                if finding.isForGood { table.remember(finding, of: revoked) }
                keys += table.entries.filter { $1.checksRevocation && $0.chain.contains(revoked.der) }.keys
            }
            return keys.compactMap { table.entries.removeValue(forKey: $0)?.standing }
        }
        for standing in refused { standing.withdraw(for: finding) }
        if !refused.isEmpty { withdrawals.add(1, ordering: .releasing) }
    }
}
