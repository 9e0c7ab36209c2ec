import Support

/// A rotation of the CA has three steps, so that callers trust each CA for as long as it signs: store
/// the next one as pending, activate it, retire the one before.
extension Keychain {
    package func activateAuthority() throws(KeychainError) {
        try write(for: .owner) { transaction in
            guard transaction.authority(.pending) != nil else {
                throw KeychainError(
                    .itemNotFound, "no new CA is waiting", hint: "make one with `pingate ca rotate`")
            }
            for (from, to) in [(Stage.current, Stage.previous), (.pending, .current)] {
                guard let entry = transaction.authority(from) else { continue }
                var item = try transaction.item(in: entry)
                item.attributes.fields[.stage] = to.rawValue
                item.attributes.modified = .now
                // The previous CA will never sign again, so only its certificates are kept.
                if to == .previous { item.value = Secret([]) }
                try transaction.remove(entry)
                try transaction.put(item)
            }
        }
    }

    /// Drops every CA but the one that signs, which also calls off a rotation not yet activated.
    package func retireAuthority() throws(KeychainError) {
        try write(for: .owner) { transaction in
            let idle = [Stage.previous, .pending].compactMap(transaction.authority)
            guard !idle.isEmpty else {
                throw KeychainError(.itemNotFound, "there is only the CA that is in use")
            }
            for entry in idle { try transaction.remove(entry) }
        }
    }
}

extension Transaction {
    func authority(_ stage: Stage) -> Snapshot.Entry? {
        entries(matching: SignerName.authority.query(stage)).first
    }
}
