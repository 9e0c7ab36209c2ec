import Arguments
import Installation
import Support

extension Command {
    static let identityList = withKeychain(
        "identity list", summary: "List the client identities", example: "pingate identity list --json"
    ) { invocation in
        let identities = try invocation.identities().all()
        guard !invocation.has(.json) else { return Terminal.print(json: identities.json) }
        guard !identities.isEmpty else {
            return Terminal.note("There is no identity yet; `pingate identity import` adds one.")
        }
        let rows = identities.map { identity in
            let leaf = identity.chain.first
            return [
                leaf == nil ? identity.item.name : identity.title, identity.algorithm,
                identity.expiry,
                leaf?.subject ?? "(awaits its certificate)",
            ]
        }
        Terminal.print(table: [["NAME", "KEY", "EXPIRES", "SUBJECT"]] + rows)
    }
}
