import Keychain
import Support

/// The requests about an identity's versions, its files and its renewal. The proxy may make none of them.
/// A `source` is what the trail names as the certificate's origin.
package enum UpkeepRequest: Sendable {
    // What people do by hand.
    case trail(String)
    case stage([[UInt8]], forIdentity: String)
    case successor(String)
    case activate(String)
    case rollBack(String)

    // What the supervisor does for `identities` and `secrets`.
    case takeIdentity(String, KeyMaterial, chain: [[UInt8]], source: String)
    case takeSecret(String, Secret)
    case hasSecret(String)
    case standing(String)
    case vaultToken(String)
    case beginRenewal(String, RenewalPlan)
    case finishRenewal(String, RenewalAnswer, source: String)
    case abandonRenewal(String, RenewalLease, Problem)
}

/// As for `Request`, a number never changes.
extension UpkeepRequest: Packable {
    package func pack(into packer: inout Packer) {
        switch self {
        case .trail(let name): packer.put(1, name)
        case .stage(let certificates, let name): packer.put(2, certificates, name)
        case .successor(let name): packer.put(3, name)
        case .activate(let name): packer.put(4, name)
        case .rollBack(let name): packer.put(5, name)
        case .takeIdentity(let name, let key, let chain, let source): packer.put(10, name, key, chain, source)
        case .takeSecret(let name, let value): packer.put(11, name, value)
        case .hasSecret(let name): packer.put(12, name)
        case .standing(let name): packer.put(20, name)
        case .vaultToken(let item): packer.put(21, item)
        case .beginRenewal(let name, let plan): packer.put(22, name, plan)
        case .finishRenewal(let name, let answer, let source): packer.put(23, name, answer, source)
        case .abandonRenewal(let name, let lease, let problem): packer.put(24, name, lease, problem)
        }
    }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        func next<Value: Packable>() throws(Malformed) -> Value { try unpacker.take() }
        switch try next() as Int {
        case 1: self = .trail(try next())
        case 2: self = try .stage(next(), forIdentity: next())
        case 3: self = .successor(try next())
        case 4: self = .activate(try next())
        case 5: self = .rollBack(try next())
        case 10: self = try .takeIdentity(next(), next(), chain: next(), source: next())
        case 11: self = try .takeSecret(next(), next())
        case 12: self = .hasSecret(try next())
        case 20: self = .standing(try next())
        case 21: self = .vaultToken(try next())
        case 22: self = try .beginRenewal(next(), next())
        case 23: self = try .finishRenewal(next(), next(), source: next())
        case 24: self = try .abandonRenewal(next(), next(), next())
        default: throw Malformed()
        }
    }
}
