import Arguments
import Installation
import Keychain
import Support

extension Option {
    static let ownAuthority = Option(
        "ca", "FILE", "Your own signing certificate and key, with any issuers; repeat it for several files",
        isRepeatable: true)
}

extension Invocation {
    /// The CA in the files that `--ca` names, or else a newly generated one.
    func newAuthority() throws -> NewAuthority {
        guard has(.ownAuthority) else { return try NewAuthority(validFrom: .now) }
        let parts = try identityParts(in: values(of: .ownAuthority))
        let authority = try NewAuthority(parts, at: .now)
        for warning in parts.warnings(leavingOutAllBut: authority.chain) { Terminal.warning(warning) }
        return authority
    }
}

extension Command {
    static let initialize = withKeychain(
        "init", summary: "Set up a gateway: configuration, keychain and CA", operands: ["[DIR]"],
        options: [.ownAuthority, .passwordFile, .keyPasswordFile, .keyChoice],
        example: "pingate init /etc/pingate"
    ) { invocation in
        let config =
            invocation.operands.first.map { FilePath($0).resolving("pingate.yaml") } ?? invocation.configFile
        var setup = try Setup(config: config)
        try setup.run(with: try invocation.newAuthority())
        let created = setup.created.map(\.path)
        guard !invocation.has(.json) else { return Terminal.print(json: ["created": created]) }
        Terminal.print(table: setup.created.map { ["created \($0.path)", $0.purpose] })
        Terminal.note("Next: add your hosts to \(config), then run `pingate serve`.")
    }
}
