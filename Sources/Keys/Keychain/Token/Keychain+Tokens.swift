import Dispatch
import Glibc
import Support

extension Keychain {
    /// Loads the PKCS#11 drivers that will be needed later, while this process may still load code.
    /// Returns whether there are any. A token that is absent is for its users to report.
    package func loadTokenDrivers() throws(KeychainError) -> Bool {
        let view = try view(for: .owner)
        let inTokens = view.entries(matching: Query(.identity)).filter(\.attributes.isInToken)
        let references = inTokens.compactMap { try? TokenReference(unpacking: view.item(in: $0).value) }
        let uris = references.map(\.uri) + [view.snapshot.catalog.presence?.token].compactMap(\.self)
        if !uris.isEmpty { try Self.loadDrivers(for: Set(uris)) }
        let kinds = try secretKinds()
        return !inTokens.isEmpty || kinds.unlock == .token || kinds.presence == .token
    }

    /// Closes the signers whose token has gone, and changes the revision. Whoever follows that then asks for
    /// them again, and learns that they cannot be had.
    package func checkTokens() {
        let open = state.withLock { $0.signers }.compactMapValues(\.tokenInUse)
        for signers in Dictionary(grouping: open, by: \.value.token).values {
            // One key speaks for its token, which may hold thousands.
            guard signers.randomElement()?.value.isAvailable() == false else { continue }
            let gone = signers.filter { !$0.value.isAvailable() }
            state.withLock { state in
                for (digest, _) in gone { state.signers[digest] = nil }
                if !gone.isEmpty { state.availabilityChanges += 1 }
            }
        }
    }

    /// On another thread, so that a daemon that hangs does not keep the keys elsewhere from being used.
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
        // The sandbox would report the thread as a gap if it had not quite ended.
        for _ in 0..<100 where threadCount() > threadsBefore { usleep(10_000) }
    }
}
