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
}
