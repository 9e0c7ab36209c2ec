import Dispatch
import Glibc
import Support

extension Keychain {
    /// Loads the PKCS#11 drivers that will be needed later, while this process may still load code.
    /// Returns whether there are any. An absent token is no error here, only when its key is used.
    package func loadTokenDrivers() throws(KeychainError) -> Bool {
        let view = try view(for: .owner)
        let inTokens = view.snapshot.entries.values.filter(\.attributes.isInToken)
        let references = inTokens.compactMap { try? TokenReference(unpacking: view.item(in: $0).value) }
        let uris = references.map(\.uri) + [view.snapshot.catalog.presence?.token].compactMap(\.self)
        if !uris.isEmpty { try Self.loadDrivers(for: Set(uris)) }
        let kinds = try secretKinds()
        return !inTokens.isEmpty || kinds.unlock == .token || kinds.presence == .token
    }

    /// Closes the signers whose token has gone, and changes the revision. The proxy then asks for those
    /// identities again, and learns that they are unavailable.
    package func checkTokens() {
        let open = state.withLock { $0.signers }.compactMapValues(\.tokenInUse)
        for signers in Dictionary(grouping: open, by: \.value.token).values {
            // A token may hold thousands of keys, so all of them are checked only if a sample has gone.
            guard signers.randomElement()?.value.isAvailable() == false else { continue }
            let gone = signers.filter { !$0.value.isAvailable() }
            state.withLock { state in
                for (digest, _) in gone { state.signers[digest] = nil }
                if !gone.isEmpty { state.availabilityChanges += 1 }
            }
        }
    }

    /// Loads them on another thread, so that a token's daemon that hangs does not block the other keys.
    private static func loadDrivers(for uris: Set<String>) throws(KeychainError) {
        func threadCount() -> Int { (try? FilePath("/proc/self/task").children().count) ?? 0 }
        let threadsBefore = threadCount()
        let loaded = DispatchSemaphore(value: 0)
        try failing(as: .notAvailable) {
            try startBackgroundThread(named: "token-drivers") {
                for uri in uris { _ = try? TokenURI(uri).slot() }
                loaded.signal()
            }
        }
        guard loaded.wait(timeout: .now() + .seconds(10)) == .success else { return }
        // Wait for the thread to end, or the sandbox would report it as a thread that is not confined.
        for _ in 0..<100 where threadCount() > threadsBefore { usleep(10_000) }
    }
}
