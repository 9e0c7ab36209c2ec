extension Configuration {
    /// The keys that differ from `old`, and that a running gateway cannot change.
    package func keysNeedingRestart(since old: Configuration) -> [String] {
        // `database` is a key of its own in the file, so it is left out of the comparison of `keychain`.
        var keychainAlone = keychain
        keychainAlone.database = old.keychain.database
        let isUnchanged: KeyValuePairs<String, Bool> = [
            "listen": listeners.elementsEqual(old.listeners) { $0.isSame(as: $1) },
            "admin": admin == old.admin,
            "workers": workers == old.workers,
            "state": state == old.state,
            "database": keychain.database == old.keychain.database,
            "keychain": keychainAlone == old.keychain,
            "monitoring.journal": monitoring.journal == old.monitoring.journal,
            "monitoring.access_log": monitoring.accessLog == old.monitoring.accessLog,
        ]
        return isUnchanged.filter { !$0.value }.map(\.key)
    }
}
