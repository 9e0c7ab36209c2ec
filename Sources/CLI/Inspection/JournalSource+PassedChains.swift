import Installation
import Journal
import Policy
import Support

extension JournalSource {
    /// The chains that hosts served and that the gateway accepted, newest first for each endpoint.
    package func passedChains(since: Timestamp) throws(Problem) -> [PassedChain] {
        let seen = try location.existing()?.seenChains(of: nil, since: since) ?? []
        return seen.filter { $0.sighting.refusal == nil }.map { seen in
            PassedChain(
                endpoint: seen.sighting.endpoint, chain: seen.sighting.chain, path: seen.sighting.path,
                missedReportOnlyPins: seen.sighting.missedReportOnlyPins, lastSeen: seen.lastSeen)
        }
    }
}
