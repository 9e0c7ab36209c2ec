import Glibc
import Installation
import KeyAgent
import Keychain
import Support

/// Gives the key agent the new secret after a rekey on another replica, once that is in this machine's file.
/// The agent cannot read the file from its sandbox. It logs by itself that it is waiting.
struct RekeyFollower {
    private let site: KeychainSite
    private var watch: FileWatch
    /// The rekey for which the files, as they are now, hold the wrong secret. Trying a passphrase is costly.
    private var refused: PendingRekey?

    static func start(at site: KeychainSite) throws(Problem) {
        try startBackgroundThread(named: "rekey-follower") {
            var follower = RekeyFollower(site: site, watch: FileWatch(site.unlockFiles))
            while true {
                sleep(1)
                follower.check()
            }
        }
    }

    private init(site: KeychainSite, watch: FileWatch) {
        self.site = site
        self.watch = watch
    }

    private mutating func check() {
        if watch.hasSettledChange(at: .now) { refused = nil }
        guard let agent = try? site.agent(), let rekey = try? agent.ask(.pendingRekey), rekey != refused
        else {
            return
        }
        // A token needs a new agent, since the sandbox lets no driver in later.
        guard rekey.kind != .token, site.file(holding: rekey.kind) != nil else { return }
        do { try site.follow(rekey, in: agent) } catch {
            if error.status == .authenticationFailed { refused = rekey }
        }
    }
}
