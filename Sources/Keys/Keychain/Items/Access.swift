/// Which items someone may see and change.
package enum Access: Sendable, Equatable {
    /// Whoever holds the keychain's files and its unlock secret.
    case owner
    case groups([String])

    /// An access group that holds no items. Its users may do what the proxy may, and no more.
    package static let gatewayGroup = "gateway"

    /// Where new items go unless a group is named.
    package var defaultGroup: String {
        guard case .groups(let groups) = self, !groups.contains(Attributes.defaultGroup) else {
            return Attributes.defaultGroup
        }
        return groups.first { $0 != Self.gatewayGroup } ?? Attributes.defaultGroup
    }

    /// The CA is the owner's alone.
    func covers(_ item: Attributes) -> Bool {
        guard case .groups(let groups) = self else { return true }
        return item.itemClass != .authority && groups.contains(item.group)
    }

    package func requireOwner(to action: String) throws(KeychainError) {
        guard self != .owner else { return }
        throw KeychainError(
            .missingEntitlement, "only the keychain's owner may \(action)",
            hint: "run this as the key agent's user, or as root")
    }
}
