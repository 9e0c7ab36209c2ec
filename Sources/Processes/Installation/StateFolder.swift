import Glibc
import Journal
import Keychain
import Policy
import Support

/// The layout of the folder that the configuration's `state` names. The keychain and the journal name their
/// own files, and this type gathers those paths for the code that deals with the folder as a whole.
package struct StateFolder: Sendable {
    package let path: FilePath

    package init(_ path: FilePath) { self.path = path }

    /// The folder of a configuration that has no `state`.
    init(defaultFor config: FilePath) { path = config.folder.resolving("state") }

    package var keychainFolder: FilePath { SQLiteStore.folder(in: path) }
    package var keychainFile: FilePath { SQLiteStore.file(in: path) }

    /// The file whose lock keeps a rekey and the start of a key agent apart.
    var rekeyLock: FilePath { keychainFolder.resolving("rekey.lock") }

    package var journalFolder: FilePath { JournalWriter.folder(in: path) }

    /// The key that seals the journal, unless the configuration names another file.
    var defaultJournalKey: FilePath { path.resolving(MonitoringSettings.Journal.usualKeyName) }

    /// The folder of this replica's copy of the fleet's journal.
    package var fleetJournalCopy: FilePath { FleetJournal.copy(in: path) }

    /// The user who runs the gateway. Under the packaged units, the state folder itself is root's.
    var journalOwner: (user: uid_t, group: gid_t)? { journalFolder.owner ?? path.owner }

    /// If this process is root's, what `work` creates belongs to the gateway's user, who must be able to open it.
    func actingAsJournalOwner<Value>(_ work: () throws(Problem) -> Value) throws(Problem) -> Value {
        guard geteuid() == 0, let owner = journalOwner, owner.user != 0 else { return try work() }
        let group = getegid()
        defer {
            _ = seteuid(0)
            _ = setegid(group)
        }
        guard setegid(owner.group) == 0, seteuid(owner.user) == 0 else {
            throw Problem(
                "cannot act as the owner of \(journalFolder): \(SystemError.last)",
                hint: "run this as that user")
        }
        return try work()
    }
}
