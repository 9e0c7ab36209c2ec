import Support

extension Keychain {
    package var isLocked: Bool { state.withLock { $0.isLocked } }

    /// Wipes the keys of the classes that need an unlocked keychain, unless one was used within `idle`.
    package func lock(ifIdleFor idle: Duration = .zero) {
        state.withLock { state in
            guard !state.isLocked, state.lastProtectedUse + idle <= .now else {
                return
            }
            state.keys.classes = state.keys.classes.filter { $0.key.survivesLock }
            state.signers = state.signers.filter { $0.value.attributes.protection.survivesLock }
            state.availabilityChanges += 1
        }
    }

    package func unlock(with secret: UnlockSecret) throws(KeychainError) {
        let keys = try Self.keys(of: store, in: fleet, with: secret)
        state.withLock { state in
            state.keys = keys
            state.snapshot = nil
            state.lastProtectedUse = .now
            state.availabilityChanges += 1
        }
    }

    /// Puts the keychain under another secret and new class keys, in one commit.
    ///
    /// Two kinds of item cannot be kept: those of another device, and when-passcode-set ones if the new secret
    /// is a key file. If there are any, the rekey fails, unless `destroying` allows their loss.
    package func rekey(from old: UnlockSecret, to new: UnlockSecret, destroying: Bool) throws(KeychainError) {
        if let fleet { return try rekey(fleet, from: old, to: new, destroying: destroying) }
        try write(for: .owner) { transaction in
            guard transaction.snapshot.damaged.isEmpty else { throw KeychainError.damaged("a row") }
            let lost = try transaction.rekey(from: old, to: new)
            guard let first = lost.first, !destroying else { return }
            throw KeychainError(
                .parameter,
                "\(lost.count) item(s) would be destroyed, such as \(first.name.quoted) (\(first.protection))",
                hint:
                    "they need a passphrase or token, or another device's secret; add --destroy to give them up"
            )
        }
    }

    /// Sets the secret that presence items ask for. `proof` is the secret that is enrolled now.
    ///
    /// Items with `Presence.current` cannot be kept, and without `proof` neither can those with `Presence.any`.
    /// If there are such items, the enrolment fails, unless `destroying` allows their loss.
    package func enroll(_ secret: UnlockSecret, proof: Secret?, destroying: Bool) throws(KeychainError) {
        try write(for: .owner, proof: proof) { transaction in
            var keys = transaction.presenceKeys ?? PresenceKeys()
            keys.current = SealingKey()
            let lost = transaction.entries(matching: Query()).filter {
                $0.attributes.presence == .current || ($0.attributes.presence == .any && proof == nil)
            }
            if lost.contains(where: { $0.attributes.presence == .any }), !destroying {
                throw KeychainError(
                    .presenceRequired,
                    "the presence secret in force is needed to keep the items that it protects",
                    hint: "give --presence-file FILE; if it is lost, --destroy gives those items up")
            }
            guard lost.isEmpty || destroying else {
                throw KeychainError(
                    .parameter,
                    "\(lost.count) item(s) bound to the current presence secret would be destroyed",
                    hint: "add --destroy to accept that")
            }
            for entry in lost { transaction.discard(entry.id) }
            transaction.snapshot.catalog.presence = try PresenceEnrolment(keys, under: secret)
        }
    }
}
