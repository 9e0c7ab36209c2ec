import Glibc
import Support

/// One line of an identity's trail.
package struct IdentityEvent: Sendable, Equatable, Packable {
    package enum Action: String, Sendable, Packable, JSONString {
        case imported = "import"
        case renewed = "renewal"
        case activated = "activation"
        case rolledBack = "rollback"
        case removed = "removal"

        package var description: String { rawValue }
    }

    package let time: Timestamp
    package let action: Action
    /// Nil for a key that had no certificate.
    package let serialNumber: String?
    /// The version that the certificate became or, for a removal, had been.
    package let stage: Stage
    package let author: Author

    package func pack(into packer: inout Packer) { packer.put(time, action, serialNumber, stage, author) }
}

extension IdentityEvent {
    package init(from unpacker: inout Unpacker) throws(Malformed) {
        time = try unpacker.take()
        action = try unpacker.take()
        serialNumber = try unpacker.take()
        stage = try unpacker.take()
        author = try unpacker.take()
    }
}

/// Who changed an identity, and where the certificate came from.
package struct Author: Sendable, Equatable, Packable, CustomStringConvertible {
    /// For a post-dated certificate that takes over by itself.
    static let startDate = Author(user: nil, source: "its start date")
    /// For a previous version that is deleted when its time is over.
    static let age = Author(user: nil, source: "its age")

    /// The Unix user, as in `deploy (uid 1000)`.
    package let user: String?
    /// A file, Vault's URL or a command. Nil for what a person did.
    package let source: String?

    package static var thisProcess: Author { Author(uid: geteuid()) }

    package init(uid: uid_t, source: String? = nil) {
        var entry = passwd()
        var found: UnsafeMutablePointer<passwd>?
        let name: String? = withUnsafeTemporaryAllocation(of: CChar.self, capacity: 4096) { texts in
            guard let start = texts.baseAddress, getpwuid_r(uid, &entry, start, texts.count, &found) == 0,
                found != nil
            else { return nil }
            return String(cString: entry.pw_name)
        }
        self.init(user: name.map { "\($0) (uid \(uid))" } ?? "uid \(uid)", source: source)
    }

    private init(user: String?, source: String?) {
        self.user = user
        self.source = source.map { String($0.unicodeScalars.prefix(256)) }
    }

    package var description: String { [source, user].compactMap(\.self).joined(separator: ", as ") }

    package func pack(into packer: inout Packer) { packer.put(user, source) }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        self.init(user: try unpacker.take(), source: try unpacker.take())
    }
}
