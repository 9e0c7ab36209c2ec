import Glibc
import Keychain
import Support

/// The part of the configuration that the agent enforces, and that a reload replaces.
package struct AgentRules: Sendable, Packable {
    /// The identities that the proxy may sign with.
    package var identities: Set<String>
    /// The generic passwords that the proxy may read, as SERVICE/ACCOUNT.
    package var secrets: Set<String>
    /// The credentials whose logins the proxy may read and renew.
    package var logins: Set<String>
    /// The users in each access group.
    package var accessGroups: [String: [uid_t]]
    /// The keychain locks itself when no when-unlocked item has been used for this long. Nil for never.
    package var idleLock: Duration?
    /// What each identity may sign, whoever asks.
    package var keyUses = KeyUses()

    package init(
        identities: Set<String>, secrets: Set<String> = [], logins: Set<String> = [],
        accessGroups: [String: [uid_t]] = [:],
        idleLock: Duration? = nil
    ) {
        self.identities = identities
        self.secrets = secrets
        self.logins = logins
        self.accessGroups = accessGroups
        self.idleLock = idleLock
    }

    /// With access groups, any user may connect: the agent then checks who the kernel says the peer is.
    var socketPermissions: mode_t { accessGroups.isEmpty ? 0o600 : 0o666 }

    /// Nil for a user who is not the owner, nor root, nor in any access group.
    func access(of user: uid_t, owner: uid_t) -> Access? {
        if user == owner || user == 0 { return .owner }
        let groups = accessGroups.filter { $0.value.contains(user) }.keys.sorted()
        return groups.isEmpty ? nil : .groups(groups)
    }

    package func pack(into packer: inout Packer) {
        let idleMilliseconds = idleLock.map { Int($0.wholeMilliseconds) }
        packer.put(
            identities.sorted(), secrets.sorted(), logins.sorted(),
            accessGroups.mapValues { $0.map(Int.init) },
            idleMilliseconds)
        // Left out when empty, so that an agent which knows no request signatures can still be reloaded.
        if !keyUses.isEmpty { packer.put(keyUses) }
    }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        identities = Set(try [String](from: &unpacker))
        secrets = Set(try [String](from: &unpacker))
        logins = Set(try [String](from: &unpacker))
        accessGroups = try [String: [Int]](from: &unpacker).mapValues { $0.compactMap(uid_t.init(exactly:)) }
        idleLock = try Int?(from: &unpacker).map { .milliseconds(min(max($0, 0), 1 << 48)) }
        if !unpacker.isAtEnd { keyUses = try unpacker.take() }
    }
}
