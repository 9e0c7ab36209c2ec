import Addresses
import Support
import Trust

/// A file's parsed contents. Two files with the same contents are equal, whatever their paths.
package struct LoadedFile<Contents: Hashable & Sendable>: Hashable, Sendable {
    package let file: FilePath
    package let contents: Contents

    package static func == (left: Self, right: Self) -> Bool { left.contents == right.contents }
    package func hash(into hasher: inout Hasher) { hasher.combine(contents) }
}

/// One item of `anchors`.
package enum Anchor: Hashable, Sendable, JSONString {
    case system
    case file(LoadedFile<CertificatePool>)

    package var description: String {
        switch self {
        case .system: "system"
        case .file(let loaded): loaded.file.text
        }
    }
}

/// The value of `identity`: which client identity the gateway presents, by its name in the keychain.
enum IdentityChoice: Hashable, Sendable {
    case anonymous
    case always(String)
    case byCaller([CallerName: String])

    var names: [String] {
        switch self {
        case .anonymous: []
        case .always(let name): [name]
        case .byCaller(let names): names.values.sorted().distinct
        }
    }
}

/// The value of `private`: which non-public addresses a name may resolve to.
package enum PrivateAddresses: Hashable, Sendable {
    case refused
    case allowed
    case within([IPRange])

    /// A public address is always allowed.
    package func allows(_ address: IPAddress) -> Bool {
        switch self {
        case .refused: address.isPublic
        case .allowed: true
        case .within(let ranges): address.isPublic || ranges.contains { $0.contains(address) }
        }
    }
}
