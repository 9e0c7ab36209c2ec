import Arguments
import KeyAgent
import Keychain
import PKI
import Support

extension Command {
    static let keychainAdd = withKeychain(
        "keychain add", summary: "Store standard input as a new item", operands: ["SERVICE/ACCOUNT"],
        options: Option.storing,
        example: "pingate keychain add psp/live < api-key"
    ) { invocation in try store(invocation, updating: false) }

    static let keychainSet = withKeychain(
        "keychain set", summary: "Store standard input, as a new item or in place of an item's value",
        operands: ["SERVICE/ACCOUNT"], options: Option.storing,
        example: "pingate keychain set psp/live --protection when-unlocked < api-key"
    ) { invocation in try store(invocation, updating: true) }

    private static func store(_ invocation: Invocation, updating: Bool) throws {
        let query = try invocation.query()
        var amendment = Amendment(
            protection: try invocation.protection(), presence: try invocation.choice(.presence))
        var item = try item(for: query, value: try invocation.inputValue())
        item.attributes.fields.merge(query.fields) { derived, _ in derived }
        item.attributes.protection = amendment.protection ?? .afterFirstUnlock
        item.attributes.presence = amendment.presence
        if invocation.has(.exportable) { item.attributes.isExportable = true }
        amendment.value = item.attributes.isDerived ? nil : item.value
        amendment.fields = item.attributes.fields

        let keychain = try invocation.keychain()
        // `set` means the item that `get` would find, whichever group it is in.
        var anyGroup = Query(exactly: item.attributes)
        anyGroup.group = nil
        let existing = updating ? try keychain.items(matching: anyGroup) : []
        if let named = query.group {
            item.attributes.group = named
        } else if existing.count == 1 {
            item.attributes.group = existing[0].group
        } else {
            item.attributes.group = try keychain.ask(.status).defaultGroup
        }
        try invocation.withPresence {
            try keychain.perform(.add(item, otherwise: updating ? amendment : nil, proof: $0))
        }
        if invocation.has(.json) { Terminal.print(json: ["stored": item.attributes.name]) }
    }

    private static func item(for query: Query, value: Secret) throws -> Item {
        let label = query.fields[.label] ?? ""
        switch query.itemClass {
        case .key where query.fields[.keyClass] == "symmetric":
            return Item(symmetricKey: value, label: label)
        case .key, .certificate:
            let parts = try IdentityParts(value.exposed, from: "standard input") { _, _ throws(Problem) in
                throw Problem("the key is encrypted", hint: "pipe it through `openssl pkey`")
            }
            for warning in parts.passedOver { Terminal.warning(warning) }
            if query.itemClass == .key, parts.keys.count == 1 {
                return try Item(privateKey: parts.keys[0], label: label)
            }
            if query.itemClass == .certificate, parts.certificates.count == 1 {
                return Item(certificate: parts.certificates[0], label: label)
            }
            throw Problem(
                "standard input must hold exactly one \(query.itemClass ?? .key)",
                hint:
                    "for a key's raw bytes add --attribute key_class=symmetric; for a key with its chain use `identity import`"
            )
        default:
            return Item(Attributes(query.itemClass ?? .genericPassword, [:]), value: value)
        }
    }
}
