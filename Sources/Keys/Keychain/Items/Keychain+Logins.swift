/// OAuth logins. Each is a generic password that exports leave out, since a copy of a refresh token that
/// is used twice can end the login at both places.
extension Keychain {
    package func login(named name: String, for access: Access) throws(KeychainError) -> Secret? {
        try view(for: access).login(named: name)
    }

    /// Returns false, having changed nothing, unless `old` is what is stored.
    package func replaceLogin(named name: String, _ old: Secret?, with new: Secret?, for access: Access)
        throws(KeychainError) -> Bool
    {
        struct Outdated: Error {}
        // Throwing is what keeps `write` from committing, but the error loses its type on the way out.
        var isOutdated = false
        do {
            try write(for: access) { transaction in
                isOutdated = try transaction.login(named: name) != old
                guard !isOutdated else { throw Outdated() }
                let entry = transaction.entries(matching: Query(exactly: .login(named: name))).first
                if let new {
                    var attributes = entry?.attributes ?? .login(named: name)
                    attributes.modified = .now
                    attributes.isExportable = false
                    try transaction.put(Item(attributes, value: new))
                } else if let entry {
                    try transaction.remove(entry)
                }
            }
        } catch {
            guard isOutdated else { throw error }
        }
        return !isOutdated
    }
}

extension Attributes {
    package static func login(named name: String) -> Attributes {
        Attributes(.genericPassword, [.service: "pingate.login", .account: name])
    }
}

extension Transaction {
    fileprivate func login(named name: String) throws(KeychainError) -> Secret? {
        do { return try item(in: entry(matching: Query(exactly: .login(named: name)))).value } catch {
            guard error.status == .itemNotFound else { throw error }
            return nil
        }
    }
}
