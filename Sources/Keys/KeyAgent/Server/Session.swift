import Glibc
import KeySource
import Keychain
import PKI
import Support

/// Answers one caller's requests, within that caller's rights, and records each use of a key.
package struct Session: KeychainService, IdentitySource, SecretSource {
    let role: Role
    let keychain: Keychain
    let log: KeyUseLog
    /// Who is asking, as the log names them.
    let caller: String
    let keyUses: KeyUses
    /// The Unix user who is asking, for an identity's trail.
    var user = geteuid()
    /// What the caller may keep fresh, beyond its role. Nil but for a user in the gateway's group.
    var upkeep: UpkeepRules?

    package init(
        _ keychain: Keychain, role: Role, caller: String, log: KeyUseLog, keyUses: KeyUses = KeyUses()
    ) {
        self.keyUses = keyUses
        self.keychain = keychain
        self.role = role
        self.caller = caller
        self.log = log
    }

    var isOwner: Bool { if case .user(.owner) = role { true } else { false } }

    var author: Author { Author(uid: user) }

    /// The same caller with only the proxy's rights, if it may have them.
    func narrowed(to proxy: Role) throws(KeychainError) -> Session {
        if case .user(.groups(let groups)) = role, !groups.contains(Access.gatewayGroup) {
            throw KeychainError(
                .missingEntitlement, "this user may not run a gateway on the key agent",
                hint: "add the user to keychain.access_groups.\(Access.gatewayGroup)")
        }
        return Session(keychain, role: proxy, caller: "proxy, \(caller)", log: log, keyUses: keyUses)
    }

    package func answer(_ request: Request) throws(KeychainError) -> Secret { try carryOut(request).packed }

    private func carryOut(_ request: Request) throws(KeychainError) -> Answer {
        switch request {
        // What the proxy may ask too.
        case .revision:
            return .revision(try keychain.revision())
        case .certificates(let name):
            return .certificates(SignerDescription(try keychain.signer(name, for: role.access(to: name))))
        case .authorityRoots:
            let authorities = try keychain.items(
                matching: Query(.authority), for: role.access(to: .authority))
            return .authorityRoots(authorities.compactMap(\.chain.last).distinct)
        case .sign(let name, let key, let scheme, let message):
            return .signature(try sign(message, as: name, publicKey: key, using: scheme))
        case .secret(let name):
            return .secret(try readSecret(named: name))
        case .login(let name):
            let login = try keychain.login(named: name, for: role.access(toLogin: name))
            if login != nil { log.record(secret: Attributes.login(named: name).name, readBy: caller) }
            return .login(login)
        case .replaceLogin(let name, let old, let new):
            let access = try role.access(toLogin: name, toMakeOrDelete: old == nil || new == nil)
            return .loginReplaced(try keychain.replaceLogin(named: name, old, with: new, for: access))

        // What a user may ask, about the items in that user's access groups.
        case .status:
            return .status(try KeychainStatus(of: keychain, for: role.userAccess()))
        case .list(let query):
            return .list(try keychain.items(matching: query, for: role.userAccess()))
        case .read(let query, let proof):
            let item = try keychain.item(matching: query, for: role.userAccess(), proof: proof)
            recordExport(of: [item])
            return .item(item)
        case .add(let item, let amendment, let proof):
            try keychain.add(item, otherwise: amendment, for: role.userAccess(), proof: proof)
        case .update(let query, let amendment, let proof):
            try keychain.update(query, with: amendment, for: role.userAccess(), proof: proof)
        case .delete(let query, let proof):
            try keychain.delete(query, for: role.userAccess(), proof: proof, by: author)
        case .addAll(let additions):
            try keychain.add(additions, for: role.userAccess(), by: author)
        case .store(let key, let chain, let name, let stage):
            try keychain.store(key, chain: chain, as: name, stage, for: role.userAccess(), by: author)
        case .attach(let certificates, let name):
            try keychain.attach(certificates, to: name, for: role.userAccess(), by: author)
        case .removeIdentity(let name):
            try keychain.removeIdentity(named: name, for: role.userAccess(), by: author)
        case .upkeep(let request):
            return .upkeep(packed: try carryOutUpkeep(request))
        case .requestCertificate(let name, let request):
            let der = try keychain.sign(request, asIdentity: name, for: role.userAccess())
            log.record(.identity(name), usedBy: caller, for: "certificate request")
            return .certificateRequest(der: der)
        case .exportItems:
            let archive = try keychain.export(for: role.userAccess())
            recordExport(of: archive.items)
            return .export(archive)
        case .importItems(let items, let replacing):
            try keychain.import(items, replacing: replacing, for: role.userAccess(), by: author)

        // What only the keychain's owner may ask.
        case .lock:
            try asOwner().lock()
        case .unlock(let secret):
            try asOwner().unlock(with: secret)
        case .enroll(let secret, let proof, let destroying):
            try asOwner().enroll(secret, proof: proof, destroying: destroying)
        case .rekey(let old, let new, let destroying):
            try asOwner().rekey(from: old, to: new, destroying: destroying)
        case .pendingRekey:
            return .pendingRekey(try asOwner().pendingRekey)
        case .followRekey(let secret):
            try asOwner().followRekey(with: secret)
        case .verify(let discarding):
            return .verification(try asOwner().verify(discardingDamaged: discarding))
        case .activateAuthority:
            try asOwner().activateAuthority()
        case .retireAuthority:
            try asOwner().retireAuthority()
        case .wrapFileKey(let key):
            return .wrappedFileKey(try asOwner().wrap(fileKey: key))
        case .unwrapFileKey(let wrapped):
            return .fileKey(try asOwner().unwrap(wrapped))
        case .sealedCopy:
            return .sealedCopy(try asOwner().sealedCopy())

        // These change the agent or a connection, so `Agent` answers them itself when it allows them.
        case .becomeProxy, .reconfigure, .allowUpkeep:
            _ = try asOwner()
            throw KeychainError(.badRequest, "this request needs a connection to the key agent")
        }
        return .done
    }

    /// The keychain, if the caller is its owner.
    private func asOwner() throws(KeychainError) -> Keychain {
        try role.userAccess().requireOwner(to: "do this")
        return keychain
    }

    private func readSecret(named name: String) throws(KeychainError) -> Secret {
        do throws(KeychainError) {
            let value = try keychain.password(named: name, for: role.access(toSecret: name))
            log.record(secret: name, readBy: caller)
            return value
        } catch {
            log.record(secret: name, readBy: caller, refusal: error.description)
            throw error
        }
    }

    private func sign(
        _ message: [UInt8], as name: SignerName, publicKey: [UInt8], using scheme: SignatureScheme
    ) throws(KeychainError) -> [UInt8] {
        do throws(KeychainError) {
            let opened = try keychain.signer(
                name, withPublicKey: publicKey, orSuccessor: !role.isProxy, for: role.access(to: name))
            let purpose = try self.purpose(of: message, signedBy: name, using: scheme)
            let signature = try failing(as: .notAvailable) { try opened.signer.sign(message, using: scheme) }
            log.record(name, usedBy: caller, for: purpose.description)
            return signature
        } catch {
            log.record(name, usedBy: caller, refusal: error.description)
            throw error
        }
    }

    private func purpose(of message: [UInt8], signedBy name: SignerName, using scheme: SignatureScheme)
        throws(KeychainError) -> SigningPurpose
    {
        switch name {
        case .authority:
            if let purpose = SigningPurpose(ofCertificate: message, using: scheme, at: .now) {
                return purpose
            }
            throw KeychainError(.badRequest, "\(name) signs only server leaf certificates")
        case .identity(let identity):
            let uses = keyUses[identity]
            if let purpose = SigningPurpose(ofClientMessage: message, using: scheme, among: uses, at: .now) {
                return purpose
            }
            let allowed = uses.map { "\(SigningPurpose($0))s" }.distinct.joined(separator: " and ")
            throw KeychainError(
                .badRequest, "\(name) signs only \(allowed), and this message is none",
                hint: "if the credential is new and the key agent runs by itself, run `pingate agent reload`")
        }
    }

    private func recordExport(of items: [Item]) {
        for item in items where item.attributes.itemClass == .identity {
            log.record(.identity(item.attributes.name), usedBy: caller, for: "export")
        }
    }
}
