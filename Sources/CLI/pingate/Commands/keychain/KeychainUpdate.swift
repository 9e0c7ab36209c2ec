import Arguments
import KeyAgent
import Keychain
import Support

extension Option {
    fileprivate static let change = Option(
        "change", "NAME=VALUE", "An attribute's new value; repeatable", isRepeatable: true)
}

extension Command {
    static let keychainUpdate = withKeychain(
        "keychain update", summary: "Change an item's attributes or protection, keeping its value",
        operands: ["SERVICE/ACCOUNT"],
        options: Option.selecting + [.change, .protection, .presence],
        example: "pingate keychain update psp/live --change comment='rotated in March'"
    ) { invocation in
        guard [Option.change, .protection, .presence].contains(where: invocation.has) else {
            throw Problem("there is nothing to change", hint: "give --change, --protection or --presence")
        }
        let amendment = Amendment(
            fields: try invocation.fields(in: .change), protection: try invocation.protection(),
            presence: try invocation.choice(.presence))
        let query = try invocation.query()
        let keychain = try invocation.keychain()
        try invocation.withPresence { try keychain.perform(.update(query, amendment, proof: $0)) }
        if invocation.has(.json) { Terminal.print(json: ["updated": invocation.operands[0]]) }
    }
}
