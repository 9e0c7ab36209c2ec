import Glibc
import PKI
import Support
import Synchronization

/// An unlocked keychain. Any number of threads and processes may use one store at once.
package final class Keychain: Sendable {
    struct State {
        var keys: Keyring
        var snapshot: Snapshot?
        /// By their row's digest.
        var signers: [[UInt8]: OpenSigner] = [:]
        var lastProtectedUse = ContinuousClock.now
        /// How often the keychain has been locked or unlocked.
        var lockChanges = 0
    }

    let store: any KeychainStore
    let state: Mutex<State>
    private let deviceSecret: Secret?

    package init(opening store: any KeychainStore, with secret: UnlockSecret, deviceSecret: Secret?)
        throws(KeychainError)
    {
        self.store = store
        self.deviceSecret = deviceSecret
        state = Mutex(State(keys: try Keyring(opening: try store.contents().head.keyring, with: secret)))
    }

    package init(creatingIn store: any KeychainStore, under secret: UnlockSecret, deviceSecret: Secret?)
        throws(KeychainError)
    {
        let keys = Keyring(for: secret.kind)
        let head = try Catalog(passcodeCheck: keys.passcodeCheck)
            .head(revision: 1, keyring: try keys.locked(under: secret), keys: keys)
        guard try store.commit(head, rows: [:]) else {
            throw KeychainError(.duplicateItem, "there is a keychain here already")
        }
        self.store = store
        self.deviceSecret = deviceSecret
        state = Mutex(State(keys: keys))
    }

    /// What the keychain in a store must be unlocked with.
    package static func unlockKind(of store: any KeychainStore) throws(KeychainError) -> UnlockSecret.Kind {
        try Keyring.lock(in: try store.contents().head.keyring).kind
    }

    /// Changes with every write by any process, and with every lock and unlock.
    package func revision() throws(KeychainError) -> Int {
        try store.revision() &+ state.withLock { $0.lockChanges }
    }

    /// `proof` is the presence passphrase or PIN.
    func view(for access: Access, proof: Secret? = nil) throws(KeychainError) -> Transaction {
        var (keys, snapshot) = state.withLock { ($0.keys, $0.snapshot) }
        if try store.revision() != snapshot?.head.revision {
            snapshot = try Snapshot(of: store, keys: keys, earlier: snapshot)
            remember(snapshot)
        }
        guard let snapshot else { throw .damaged("the keychain") }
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
        let deadline = ContinuousClock.now + .seconds(30)
        repeat {
            var transaction = try view(for: access, proof: proof)
            let result = try failing(as: .parameter) { try body(&transaction) }
            try transaction.checkLimits()
            var next = transaction.snapshot
            next.head = try next.catalog.head(
                revision: next.head.revision + 1, keyring: next.head.keyring, keys: transaction.keys)
            if try store.commit(next.head, rows: transaction.changedRows) {
                remember(next)
                return result
            }
            usleep(.random(in: 0..<20_000))
        } while ContinuousClock.now < deadline
        throw KeychainError(.notAvailable, "other writers have kept the keychain busy for 30 seconds")
    }

    func remember(_ snapshot: Snapshot?) {
        let digests = Set(snapshot?.entries.values.map(\.digest) ?? [])
        state.withLock { state in
            state.snapshot = snapshot
            for digest in state.signers.keys where !digests.contains(digest) {
                state.signers[digest]?.retire()
            }
        }
    }

    /// Puts off the idle lock.
    func noteUse(of item: Attributes) {
        if !item.protection.survivesLock { state.withLock { $0.lastProtectedUse = .now } }
    }
}
