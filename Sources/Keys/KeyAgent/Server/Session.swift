import KeySource
import Keychain
import PKI
import Support

/// Answers one caller's requests, within that caller's rights.
package struct Session: KeychainService, IdentitySource, SecretSource {
    package enum Role: Sendable {
        /// May only sign, read passwords and renew logins, as the rules in force at that moment allow.
        case proxy(rules: @Sendable () -> AgentRules)
        case user(Access)

        var requestLimit: Int {
            guard case .user(let access) = self else { return FrameHeader.proxyLimit }
            return access == .owner ? FrameHeader.ownerLimit : FrameHeader.userLimit
        }
    }

    let role: Role
    private let keychain: Keychain
    private let log: KeyUseLog
    /// Who is asking, as the log names them.
    private let caller: String

    package init(_ keychain: Keychain, role: Role, caller: String, log: KeyUseLog) {
        self.keychain = keychain
        self.role = role
        self.caller = caller
        self.log = log
    }

    package func answer(_ request: Request) throws(KeychainError) -> Secret {
        switch (request, role) {
        case (.revision, _):
            return try keychain.revision().packed
        case (.certificates(let name), _):
            return SignerDescription(try keychain.signer(name, for: try access(to: name))).packed
        case (.sign(let name, let key, let scheme, let message), _):
            return try sign(message, as: name, publicKey: key, using: scheme).packed
        case (.secret(let name), _):
            return try secret(name).packed
        case (.login(let name), _):
            let login = try keychain.login(named: name, for: try access(toLogin: name))
            if login != nil { log.record(secret: Attributes.login(named: name).name, readBy: caller) }
            return login.packed
        case (.replaceLogin(let name, let old, let new), _):
            let access = try access(toLogin: name, toMakeOrDelete: old == nil || new == nil)
            return try keychain.replaceLogin(named: name, old, with: new, for: access).packed
        case (_, .user(let access)):
            return try answer(request, for: access)?.packed ?? Secret([])
        case (_, .proxy):
            throw KeychainError(
                .missingEntitlement, "this connection to the key agent has only the proxy's rights",
                hint: "run this as the key agent's user, or as one in keychain.access_groups")
        }
    }

    var isOwner: Bool { if case .user(.owner) = role { true } else { false } }

    /// The same caller with only the proxy's rights, if it may have them.
    func narrowed(to proxy: Role) throws(KeychainError) -> Session {
        if case .user(.groups(let groups)) = role, !groups.contains(Access.gatewayGroup) {
            throw KeychainError(
                .missingEntitlement, "this user may not run a gateway on the key agent",
                hint: "add the user to keychain.access_groups.\(Access.gatewayGroup)")
        }
        return Session(keychain, role: proxy, caller: "proxy, \(caller)", log: log)
    }

    private func access(to name: SignerName) throws(KeychainError) -> Access {
        switch (role, name) {
        case (.user(let access), _): return access
        case (.proxy(let rules), .identity(let identity)) where !rules().identities.contains(identity):
            throw Self.notNamed("identity", identity)
        case (.proxy, _): return .owner
        }
    }

    private func access(toLogin name: String, toMakeOrDelete: Bool = false) throws(KeychainError) -> Access {
        switch role {
        case .user(let access): return access
        case .proxy(let rules):
            guard rules().logins.contains(name) else { throw Self.notNamed("login", name) }
            guard !toMakeOrDelete else {
                throw KeychainError(.missingEntitlement, "the proxy's rights do not cover logging in or out")
            }
            return .owner
        }
    }

    private static func notNamed(_ kind: String, _ name: String) -> KeychainError {
        KeychainError(
            .missingEntitlement, "the key agent's configuration does not name the \(kind) \(name.quoted)",
            hint: "name it there, and reload the agent")
    }

    private func secret(_ name: String) throws(KeychainError) -> Secret {
        do throws(KeychainError) {
            var access = Access.owner
            switch role {
            case .user(let own): access = own
            case .proxy(let rules):
                guard rules().secrets.contains(name) else { throw Self.notNamed("secret", name) }
            }
            let value = try keychain.password(named: name, for: access)
            log.record(secret: name, readBy: caller)
            return value
        } catch {
            log.record(secret: name, readBy: caller, refusal: error.description)
            throw error
        }
    }

    private func sign(
        _ message: [UInt8], as name: SignerName, publicKey: [UInt8], using scheme: SignatureScheme
    )
        throws(KeychainError) -> [UInt8]
    {
        do {
            let opened = try keychain.signer(name, withPublicKey: publicKey, for: try access(to: name))
            let purpose =
                name == .authority
                ? SigningPurpose(ofCertificate: message, using: scheme, at: .now)
                : SigningPurpose(ofClientMessage: message, using: scheme, at: .now)
            guard let purpose else {
                throw KeychainError(
                    .badRequest,
                    "\(name) signs only "
                        + (name == .authority
                            ? "server leaf certificates" : "TLS handshakes and client assertions"))
            }
            let signature = try opened.signer.sign(message, using: scheme)
            log.record(name, usedBy: caller, for: purpose.description)
            return signature
        } catch {
            log.record(name, usedBy: caller, refusal: "\(error)")
            return try failing(as: .notAvailable) { throw error }
        }
    }

    private func answer(_ request: Request, for access: Access) throws(KeychainError) -> (any Packable)? {
        switch request {
        case .status: return try KeychainStatus(of: keychain, for: access)
        case .list(let query): return try keychain.items(matching: query, for: access)
        case .read(let query, let proof):
            let item = try keychain.item(matching: query, for: access, proof: proof)
            recordExport(of: [item])
            return item
        case .add(let item, let amendment, let proof):
            try keychain.add(item, otherwise: amendment, for: access, proof: proof)
        case .update(let query, let amendment, let proof):
            try keychain.update(query, with: amendment, for: access, proof: proof)
        case .delete(let query, let proof): try keychain.delete(query, for: access, proof: proof)
        case .addAll(let additions): try keychain.add(additions, for: access)
        case .store(let key, let chain, let name, let stage):
            try keychain.store(key, chain: chain, as: name, stage, for: access)
        case .attach(let certificates, let name): try keychain.attach(certificates, to: name, for: access)
        case .removeIdentity(let name): try keychain.removeIdentity(named: name, for: access)
        case .requestCertificate(let name, let request):
            let der = try keychain.sign(request, asIdentity: name, for: access)
            log.record(.identity(name), usedBy: caller, for: "certificate request")
            return der
        case .exportItems:
            let archive = try keychain.export(for: access)
            recordExport(of: archive.items)
            return archive
        case .importItems(let items, let replacing):
            try keychain.import(items, replacing: replacing, for: access)
        default:
            try access.requireOwner(to: "do this")
            return try answerOwner(request)
        }
        return nil
    }

    private func answerOwner(_ request: Request) throws(KeychainError) -> (any Packable)? {
        switch request {
        case .lock: keychain.lock()
        case .unlock(let secret): try keychain.unlock(with: secret)
        case .enroll(let secret, let proof, let destroying):
            try keychain.enroll(secret, proof: proof, destroying: destroying)
        case .rekey(let old, let new, let destroying):
            try keychain.rekey(from: old, to: new, destroying: destroying)
        case .verify(let discarding): return try keychain.verify(discardingDamaged: discarding)
        case .activateAuthority: try keychain.activateAuthority()
        case .retireAuthority: try keychain.retireAuthority()
        case .wrapFileKey(let key): return try keychain.wrap(fileKey: key)
        case .unwrapFileKey(let wrapped): return try keychain.unwrap(wrapped)
        default: throw KeychainError(.badRequest, "this request needs a connection to the key agent")
        }
        return nil
    }

    private func recordExport(of items: [Item]) {
        for item in items where item.attributes.itemClass == .identity {
            log.record(.identity(item.attributes.name), usedBy: caller, for: "export")
        }
    }
}
