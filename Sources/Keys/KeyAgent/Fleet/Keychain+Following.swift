import Glibc
import Keychain
import Support

extension Keychain {
    /// Keeps a replica's copy up to date from a thread of its own. `report` is called with each failure that
    /// differs from the last one, and with nil when the copy is up to date again.
    package func startFollowingFleet(report: @escaping @Sendable (Problem?) -> Void) throws(Problem) {
        guard isShared else { return }
        try startBackgroundThread(named: "agent-fleet") {
            var revision: Int?
            var failure: Problem?
            while true {
                let earlier = failure
                do throws(KeychainError) {
                    revision = try self.followFleet(from: revision)
                    failure = nil
                } catch {
                    revision = nil
                    failure = error.problem
                }
                if failure != earlier { report(failure) }
                usleep(500_000)
            }
        }
    }
}
