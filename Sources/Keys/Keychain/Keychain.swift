// Keychain stores passwords, keys and certificates, encrypted. `Keychain` is an unlocked one. It keeps each
// `Item` as a sealed row in a `KeychainStore` (SQLite, or PostgreSQL for a fleet), reads through a checked
// `Snapshot`, and writes through a `Transaction`. Sealing/ has the keys and the binary form, Identities/ the
// keys that sign, Versions/ and Renewal/ how one identity follows another, Token/ PKCS#11, Transfer/ exports and
// sealed files, and Migration/ the readers of settings files. docs/keychain-format.md specifies what is stored.

import Glibc
import PKI
import Support

/// An unlocked keychain. Any number of threads and processes may use one store at once.
package final class Keychain: Sendable {
    struct State {
        var keys: Keyring
        /// The store as it was last read. Nil when all of it must be read and checked again.
        var snapshot: Snapshot?
        /// The fleet's keychain as it was last read. Nil when all of it must be read and checked again.
        var sharedSnapshot: Snapshot?
        /// What the last look at the fleet's keychain found, if another replica has rekeyed it.
        var pendingRekey: PendingRekey?
        /// The keys that have been opened for signing, by the digest of their row.
        var signers: [[UInt8]: OpenSigner] = [:]
        /// When an item that needs an unlocked keychain was last used. The idle lock counts from here.
        var lastProtectedUse = ContinuousClock.now
        /// How often the keychain has been locked or unlocked, has lost a token, or had a version fall due.
        var availabilityChanges = 0
        /// The row digests of the next versions that are known to be due, and are not yet stored as current.
        var dueVersions: Set<[UInt8]> = []

        var isLocked: Bool { keys.classes[.whenUnlocked] == nil }

        /// Moves to a newer snapshot. It drops the class keys that another process has replaced by a rekey,
        /// and retires the signers whose rows have changed or gone.
        mutating func adopt(_ next: Snapshot) {
            snapshot = next
            let checks = keys.classChecks
            keys.classes = keys.classes.filter { checks[$0.key] == next.catalog.classChecks[$0.key] }
            let digests = Set(next.entries.values.map(\.digest))
            for digest in signers.keys where !digests.contains(digest) { signers[digest]?.retire() }
        }
    }

    let store: any KeychainStore
    /// The store that a fleet shares, of which `store` holds a copy. Nil outside a fleet.
    let fleet: (any KeychainStore)?
    let state: Guarded<State>
    /// What this-device-only items are bound to. Without it they can be neither stored nor read.
    private let deviceSecret: Secret?

    package init(
        opening store: any KeychainStore, with secret: UnlockSecret, deviceSecret: Secret?,
        fleet: (any KeychainStore)? = nil
    )
        throws(KeychainError)
    {
        self.store = store
        self.fleet = fleet
        self.deviceSecret = deviceSecret
        state = Guarded(State(keys: try Self.keys(of: store, in: fleet, with: secret)))
    }

    package init(creatingIn store: any KeychainStore, under secret: UnlockSecret, deviceSecret: Secret?)
        throws(KeychainError)
    {
        let keys = Keyring(for: secret.kind)
        let head = try Catalog(classChecks: keys.classChecks)
            .head(revision: 1, keyring: try keys.locked(under: secret), keys: keys)
        guard try store.commit(head, rows: [:]) else {
            throw KeychainError(.duplicateItem, "there is a keychain here already")
        }
        self.store = store
        fleet = nil
        self.deviceSecret = deviceSecret
        state = Guarded(State(keys: keys))
    }

    /// What the keychain in a store must be unlocked with.
    package static func unlockKind(of store: any KeychainStore) throws(KeychainError) -> UnlockSecret.Kind {
        try Keyring.lock(in: try store.head().keyring).kind
    }

    /// Changes with every write by any process, with every lock and unlock, and when a token goes.
    package func revision() throws(KeychainError) -> Int {
        try store.revision() &+ state.withLock { $0.availabilityChanges }
    }

    /// The keychain as it is now, as far as `access` may see it. `proof` is the presence passphrase or PIN.
    func view(for access: Access, proof: Secret? = nil) throws(KeychainError) -> Transaction {
        let (keys, snapshot) = try state.withLock { state throws(KeychainError) in
            if let known = state.snapshot, try store.revision() == known.head.revision {
                return (state.keys, known)
            }
            let snapshot =
                if let earlier = state.snapshot { try earlier.updated(from: store, keys: state.keys) } else {
                    try Snapshot(of: store, keys: state.keys, earlier: nil)
                }
            state.adopt(snapshot)
            return (state.keys, snapshot)
        }
        var presenceKeys: PresenceKeys?
        if let proof { presenceKeys = try snapshot.catalog.presence?.keys(for: proof) }
        return Transaction(
            snapshot: snapshot, keys: keys, deviceSecret: deviceSecret, access: access,
            presenceKeys: presenceKeys)
    }

    /// Commits what `body` changes. If another writer gets in first, `body` runs again on the new state.
    func write<Value>(for access: Access, proof: Secret? = nil, _ body: (inout Transaction) throws -> Value)
        throws(KeychainError) -> Value
    {
        try retrying { () throws(KeychainError) -> Value? in
            let shared = try fleet.map(catchUp)
            var transaction = try view(for: access, proof: proof)
            let before = transaction.snapshot
            let result = try failing(as: .parameter) { try body(&transaction) }
            try transaction.checkLimits()
            let isCommitted =
                if let fleet, let shared {
                    try commit(transaction, madeOn: before, to: fleet, readAs: shared)
                } else {
                    try commit(transaction)
                }
            guard isCommitted else { return nil }
            transaction.destroyRenewedTokenKeys(droppedSince: before)
            return .some(result)
        }
    }

    /// Repeats `attempt` while it returns nil, which says that another writer got in first.
    func retrying<Value>(_ attempt: () throws(KeychainError) -> Value?) throws(KeychainError) -> Value {
        let deadline = ContinuousClock.now + .seconds(30)
        repeat {
            if let result = try attempt() { return result }
            // A random pause keeps two writers from colliding again.
            usleep(.random(in: 0..<20_000))
        } while ContinuousClock.now < deadline
        throw KeychainError(.notAvailable, "other writers have kept the keychain busy for 30 seconds")
    }

    /// Returns false, having changed nothing, if another writer has committed since the transaction began.
    private func commit(_ transaction: Transaction) throws(KeychainError) -> Bool {
        var next = transaction.snapshot
        let rows = transaction.changedRows
        let newKeys = transaction.keys
        next.head = try next.catalog.head(
            revision: next.head.revision + 1, keyring: next.head.keyring, keys: newKeys)
        guard transaction.hasNewKeys else { return try store.commit(next.head, rows: rows) }
        // A rekey commits under the lock, so that no reader tries the old keys on the new rows.
        return try state.withLock { state throws(KeychainError) in
            guard try store.commit(next.head, rows: rows) else { return false }
            let isLocked = state.isLocked
            state.keys.classes = newKeys.classes.filter { !isLocked || $0.key.survivesLock }
            state.adopt(next)
            return true
        }
    }

    /// Puts off the idle lock.
    func noteUse(of item: Attributes) {
        if !item.protection.survivesLock { state.withLock { $0.lastProtectedUse = .now } }
    }
}
