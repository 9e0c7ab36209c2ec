import Arguments
import Glibc
import Installation
import Keychain
import PKI
import Policy
import Support

extension Option {
    static let ownAuthority = Option(
        "ca", "FILE", "Your own signing certificate and key, with any issuers; repeat it for several files",
        isRepeatable: true)
}

extension Invocation {
    func newAuthority() throws -> NewAuthority {
        guard has(.ownAuthority) else { return try NewAuthority(validFrom: .now) }
        return try NewAuthority(try identityParts(in: values(of: .ownAuthority)), at: .now)
    }
}

extension Command {
    static let initialize = withKeychain(
        "init", summary: "Set up a gateway: configuration, keychain and CA", operands: ["[DIR]"],
        options: [.ownAuthority, .passwordFile], example: "pingate init /etc/pingate"
    ) { invocation in
        let config =
            invocation.operands.first.map { FilePath($0).resolving("pingate.yaml") } ?? invocation.configFile
        // A configuration that is there already is kept, and says where the keychain goes.
        var setup = Setup(
            site: config.exists
                ? try KeychainSite(config: config)
                : KeychainSite(
                    config: config, state: config.folder.resolving("state"), settings: KeychainSettings()))
        try setup.requireRoom()
        guard try setup.site.sharedStore()?.revision() ?? 0 == 0 else {
            throw Problem(
                "the database has a keychain already, and `init` never overwrites",
                hint: "a replica needs no `init`: give it the fleet's key, and run `pingate serve`")
        }
        try setup.run(with: try invocation.newAuthority())
        let created = setup.created.map(\.path)
        guard !invocation.has(.json) else { return Terminal.print(json: ["created": created]) }
        Terminal.print(table: setup.created.map { ["created \($0.path)", $0.purpose] })
        Terminal.note("Next: add your hosts to \(config), then run `pingate serve`.")
    }
}
