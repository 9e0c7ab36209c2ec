import Arguments
import Installation
import KeyAgent
import KeySource
import Keychain
import Policy
import Renewal
import Support
import Upstream

extension Option {
    fileprivate static let newIssuer = Option(
        "new-issuer", nil, "Accept a certificate under another CA than the one in use")
}

extension Command {
    static let identityRenew = answeringWithKeychain(
        "identity renew", summary: "Renew an identity now, as its `renew` in the configuration says",
        operands: ["NAME"], options: [.newIssuer], example: "pingate identity renew payments"
    ) { invocation in
        let name = invocation.operands[0]
        let configuration = try Configuration.load(invocation.configFile)
        guard let settings = configuration.identities.first(where: { $0.name == name })?.renewal else {
            throw Problem(
                "nothing says how to renew \(name.quoted)", at: SourceLine(file: configuration.file),
                hint: "give it `renew` under `identities`, with `vault` or `command`")
        }
        let keychain = try KeychainSite(configuration).service()
        let issuer: any Issuing
        switch settings.issuer {
        case .command(let words, let folder):
            issuer = InterruptibleCommand(words, in: folder, identity: name, timeout: settings.timeout)
        case .vault(let vault):
            let upstream = try configuration.upstream(identities: keychain)
            issuer = VaultIssuer(vault, timeout: settings.timeout, through: upstream) { () throws(Problem) in
                try configuration.token(of: vault, in: keychain)
            }
        }
        let event: IdentityEvent
        do throws(KeychainError) {
            event = try Renewer(of: name, settings, in: keychain, through: issuer)
                .renewNow(mayChangeIssuer: invocation.has(.newIssuer))
        } catch {
            invocation.report(error)
            return .no
        }
        // The gateway's own user may renew through an agent that lists nothing to it.
        let versions = (try? ClientIdentities(in: keychain).versions(of: name)) ?? []
        if let renewed = versions.first(where: { $0.item.stage == event.stage }) {
            invocation.report("renewed \(renewed.summary)", renewed.json)
        } else {
            invocation.report(
                "renewed \(name)", ["name": name, "stage": event.stage, "serial": event.serialNumber])
        }
        return .fine
    }
}

extension Configuration {
    /// A file that the token is declared to follow comes first: while no gateway runs, nothing takes it into
    /// the keychain.
    fileprivate func token(of vault: VaultSettings, in keychain: any KeychainService) throws(Problem)
        -> [UInt8]
    {
        if let file = secrets.first(where: { $0.name == vault.token })?.file {
            do { return try Secret.contents(of: file, limit: Item.valueLimit).exposed } catch {
                Terminal.warning("\(error), so the token is taken from the keychain")
            }
        }
        return try asProblem { try keychain.vaultToken(in: vault.token) }
    }
}
