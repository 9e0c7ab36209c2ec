import Arguments
import Glibc
import Installation
import KeyAgent
import Keychain
import Support

extension Option {
    static let itemClass = Option(
        "class", "CLASS", "generic-password (the default), internet-password, certificate, key or identity")
    static let attribute = Option(
        "attribute", "NAME=VALUE", "A further attribute, such as port=443; repeatable", isRepeatable: true)
    static let presence = Option(
        "presence", "any|current", "Ask for the enrolled passphrase or PIN at each use")
    static let presenceFile = Option("presence-file", "FILE", "The presence passphrase or PIN (default: ask)")

    /// The options that pick an item.
    static let selecting: [Option] = [.itemClass, .attribute, .group, .presenceFile]
    static let storing: [Option] = selecting + [.protection, .presence, .exportable]
}

extension Invocation {
    func fields(in option: Option) throws(KeychainError) -> [Field: String] {
        var fields: [Field: String] = [:]
        for text in values(of: option) {
            let halves = text.split(separator: "=", maxSplits: 1, omittingEmptySubsequences: false)
            guard halves.count == 2, let field = Field(rawValue: String(halves[0])) else {
                throw KeychainError(
                    .noSuchAttribute, "--\(option.name) needs NAME=VALUE, with the name of an attribute",
                    hint: "the names are: \(Field.allCases.map(\.rawValue).joined(separator: ", "))")
            }
            fields[field] = String(halves[1])
        }
        return fields
    }

    /// The item that the operand and the options name.
    func query() throws -> Query {
        let itemClass = try choice(.itemClass) ?? ItemClass.genericPassword
        let name = operands[0]
        var fields = try fields(in: .attribute)
        if itemClass == .genericPassword || itemClass == .internetPassword {
            fields.merge(try Query(itemClass, named: name).fields) { _, named in named }
        } else {
            fields[.label] = name
            if itemClass.isSigner { fields[.stage] = fields[.stage] ?? Stage.current.rawValue }
        }
        return Query(itemClass, fields, group: value(of: .group))
    }

    /// Calls `attempt` with the presence secret if a file gives it. Otherwise it first tries without, and asks
    /// for the secret only if the item requires it.
    func withPresence<Value>(_ attempt: (_ proof: Secret?) throws -> Value) throws -> Value {
        if has(.presenceFile) { return try attempt(try secret("presence secret", in: .presenceFile)) }
        do {
            return try attempt(nil)
        } catch let error as KeychainError where error.status == .presenceRequired {
            guard let proof = Prompt.secret("Presence passphrase or PIN") else { throw error }
            return try attempt(proof)
        }
    }

    /// Standard input, byte for byte; on a terminal, one line without echo.
    func inputValue() throws -> Secret {
        if isatty(STDIN_FILENO) == 1, let typed = Prompt.secret("Value") { return typed }
        let value = try Secret(reading: .standardInput, upTo: Item.valueLimit + 1)
        guard value.count <= Item.valueLimit else { throw Item.tooLarge }
        return value
    }
}

extension Attributes {
    var json: JSON {
        [
            "class": itemClass, "name": name, "group": group, "protection": protection, "presence": presence,
            "exportable": isExportable, "created": created, "modified": modified,
            "attributes": JSON.object(fields.sorted { $0.key < $1.key }.map { ($0.rawValue, .string($1)) }),
        ]
    }
}
