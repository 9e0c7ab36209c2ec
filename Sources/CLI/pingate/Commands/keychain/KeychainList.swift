import Arguments
import KeyAgent
import Keychain
import Support

extension Option {
    fileprivate static let onlyClass = Option("class", "CLASS", "Only items of this class")
}

extension Command {
    static let keychainList = withKeychain(
        "keychain list", summary: "List items by their attributes, without their values",
        options: [.onlyClass, .attribute, .group],
        example: "pingate keychain list --attribute service=psp"
    ) { invocation in
        let query = Query(
            try invocation.choice(.onlyClass), try invocation.fields(in: .attribute),
            group: invocation.value(of: .group))
        let items = try invocation.keychain().items(matching: query)
        guard !invocation.has(.json) else { return Terminal.print(json: .array(items.map(\.json))) }
        let rows = items.map { item in
            let protection = item.protection.description + (item.presence.map { ", presence: \($0)" } ?? "")
            return [item.name, item.itemClass.description, item.group, protection, item.modified.description]
        }
        Terminal.print(table: [["NAME", "CLASS", "GROUP", "PROTECTION", "MODIFIED"]] + rows)
    }
}
