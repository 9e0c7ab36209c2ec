import Arguments
import KeyAgent
import Support

extension Command {
    static let keychainDelete = withKeychain(
        "keychain delete", summary: "Delete an item", operands: ["SERVICE/ACCOUNT"],
        options: Option.selecting,
        example: "pingate keychain delete psp/live"
    ) { invocation in
        let query = try invocation.query()
        let keychain = try invocation.keychain()
        try invocation.withPresence { try keychain.perform(.delete(query, proof: $0)) }
        if invocation.has(.json) { Terminal.print(json: ["deleted": invocation.operands[0]]) }
    }
}
