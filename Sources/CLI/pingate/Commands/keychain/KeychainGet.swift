import Arguments
import KeyAgent
import Keychain
import Support

extension Command {
    static let keychainGet = withKeychain(
        "keychain get", summary: "Write an item's value to standard output, byte for byte",
        operands: ["SERVICE/ACCOUNT"],
        options: Option.selecting, example: "pingate keychain get psp/live"
    ) { invocation in
        let query = try invocation.query()
        let keychain = try invocation.keychain()
        let item: Item = try invocation.withPresence { try keychain.ask(.read(query, proof: $0)) }
        guard invocation.has(.json) else {
            return try failing(as: .inputOutput) { try Descriptor.standardOutput.write(item.fileContents) }
        }
        Terminal.print(json: [
            "item": item.attributes.json, "value": String(validating: item.fileContents, as: UTF8.self),
            "value_base64": item.fileContents.base64,
        ])
    }
}
