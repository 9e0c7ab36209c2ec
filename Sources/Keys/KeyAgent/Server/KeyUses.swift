import Keychain

/// One kind of message that the configuration lets an identity sign.
package enum KeyUse: Hashable, Sendable {
    /// The names of the parts of a request that a signature covers, in lower case.
    package struct Components: Hashable, Sendable {
        /// These come first, in this order.
        let required: [String]
        /// Any of these may follow. A final `*` stands for any rest of a name.
        let optional: [String]

        package init(required: [String], optional: [String]) {
            self.required = required
            self.optional = optional
        }
    }

    case handshake
    case clientAssertion
    /// The assertion of the JWT-bearer grant.
    case bearerGrant(issuer: String, subject: String)
    /// The signing string of draft-cavage.
    case cavage(Components)
    /// The signature base of RFC 9421.
    case messageSignature(Components)
    /// UK Open Banking's detached JWS.
    case openBanking(issuer: String)
}

/// What each identity may sign.
package struct KeyUses: Sendable {
    /// The largest request to sign a JWS, which holds a whole body of up to 8 MiB in Base64.
    private static let bodyRequestLimit = 11 << 20

    private let byIdentity: [String: [KeyUse]]
    /// A request to the agent may be this large, whatever the caller's usual limit.
    let requestLimit: Int

    /// An identity that is not listed signs handshakes and client assertions, and nothing else.
    package init(_ byIdentity: [String: [KeyUse]] = [:]) {
        self.byIdentity = byIdentity
        let signsBodies = byIdentity.values.joined().contains {
            if case .openBanking = $0 { true } else { false }
        }
        requestLimit = signsBodies ? Self.bodyRequestLimit : 0
    }

    var isEmpty: Bool { byIdentity.isEmpty }

    subscript(identity: String) -> [KeyUse] { byIdentity[identity] ?? [.handshake, .clientAssertion] }
}

extension KeyUses: Packable {
    package func pack(into packer: inout Packer) { packer.put(byIdentity) }
    package init(from unpacker: inout Unpacker) throws(Malformed) {
        self.init(try [String: [KeyUse]](from: &unpacker))
    }
}

/// The numbers are the wire format.
extension KeyUse: Packable {
    package func pack(into packer: inout Packer) {
        switch self {
        case .handshake: packer.put(1)
        case .clientAssertion: packer.put(2)
        case .bearerGrant(let issuer, let subject): packer.put(3, issuer, subject)
        case .cavage(let components): packer.put(4, components.required, components.optional)
        case .messageSignature(let components): packer.put(5, components.required, components.optional)
        case .openBanking(let issuer): packer.put(6, issuer)
        }
    }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        func next<Value: Packable>() throws(Malformed) -> Value { try unpacker.take() }
        switch try next() as Int {
        case 1: self = .handshake
        case 2: self = .clientAssertion
        case 3: self = try .bearerGrant(issuer: next(), subject: next())
        case 4: self = try .cavage(Components(required: next(), optional: next()))
        case 5: self = try .messageSignature(Components(required: next(), optional: next()))
        case 6: self = .openBanking(issuer: try next())
        default: throw Malformed()
        }
    }
}
