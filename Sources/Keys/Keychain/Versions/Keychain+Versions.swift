import PKI
import Support

extension Keychain {
    /// How long a version that has been replaced can be rolled back to.
    package static let previousVersionLife = Duration.days(7)

    /// Puts the version that waits in use. Returns it.
    package func activateIdentity(named name: String, for access: Access, by author: Author)
        throws(KeychainError) -> Attributes
    {
        try write(for: access) { transaction in
            let waiting = try transaction.requiredSuccessor(of: name)
            try transaction.switchTo(waiting, as: .activated, by: author, at: .now)
            return try transaction.entry(matching: SignerName.identity(name).query()).attributes
        }
    }

    /// Swaps the version in use with the one before. Returns the one that is now in use.
    package func rollBackIdentity(named name: String, for access: Access, by author: Author)
        throws(KeychainError) -> Attributes
    {
        try write(for: access) { transaction in
            let now = Timestamp.now
            try transaction.activateDueVersion(of: name, at: now)
            guard let previous = transaction.version(.previous, of: name) else {
                throw KeychainError(
                    .itemNotFound, "the keychain has no previous version of \(name.quoted)",
                    hint: "one is kept for \(Self.previousVersionLife.withUnit) after it has been replaced")
            }
            try transaction.switchTo(previous, as: .rolledBack, by: author, at: now)
            let end = previous.attributes.life?.end ?? now
            try transaction.changeHistory(of: name) { $0.renewal.noteRollback(to: end, at: now) }
            return try transaction.entry(matching: SignerName.identity(name).query()).attributes
        }
    }

    /// Activates the versions whose time has come, and deletes the previous ones whose time is over. It
    /// writes only if there are any.
    package func settleVersions(at now: Timestamp = .now) throws(KeychainError) {
        let view = try view(for: .owner)
        let due = view.dueVersions(at: now)
        state.withLock { state in
            // `signer` gives out a due version even if the write below fails, so the proxy must ask again.
            let digests = Set(due.map(\.digest))
            if !digests.isSubset(of: state.dueVersions) { state.availabilityChanges += 1 }
            state.dueVersions = digests
        }
        // A version that is locked, or another device's, must not hold up the others.
        let names = due.filter { (try? view.item(in: $0)) != nil }.map(\.attributes.name)
        guard !names.isEmpty || !view.lapsedVersions(at: now).isEmpty else { return }
        try write(for: .owner) { transaction in
            for entry in transaction.lapsedVersions(at: now) {
                transaction.discard(entry.id)
                // A trail that cannot be added to must not keep an old key alive.
                try? transaction.note(.removed, of: entry.attributes, by: .age, at: now)
            }
            for name in names { try transaction.activateDueVersion(of: name, at: now) }
        }
    }
}

extension Transaction {
    fileprivate func dueVersions(at now: Timestamp) -> [Snapshot.Entry] {
        versions(.next).filter { validity(of: $0.attributes, at: now) == .valid }
    }

    fileprivate func lapsedVersions(at now: Timestamp) -> [Snapshot.Entry] {
        versions(.previous).filter { $0.attributes.modified + Keychain.previousVersionLife < now }
    }

    private func versions(_ stage: Stage) -> [Snapshot.Entry] {
        entries(matching: Query(.identity, [.stage: stage.rawValue]))
    }
}
