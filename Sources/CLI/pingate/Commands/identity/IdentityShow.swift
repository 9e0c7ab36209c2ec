import Arguments
import Installation
import KeyAgent
import Keychain
import Support

extension Option {
    fileprivate static let chainOnly = Option("pem", nil, "Print only the certificates in use, as PEM")
}

extension Command {
    static let identityShow = answeringWithKeychain(
        "identity show", summary: "Show an identity's versions, how their keys are kept, and its trail",
        operands: ["NAME"],
        options: [.chainOnly], example: "pingate identity show payments"
    ) { invocation in
        let name = invocation.operands[0]
        let keychain = try invocation.keychain()
        let versions = try ClientIdentities(in: keychain).versions(of: name)
        if invocation.has(.chainOnly), !invocation.has(.json), let first = versions.first {
            Terminal.print(first.chain.map(\.pem).joined().trimmed)
            return .fine
        }
        let history = try IdentityReport(of: name, in: keychain)
        guard let first = versions.first else {
            // The trail outlasts the identity, and says who removed it.
            if !invocation.has(.json), !invocation.has(.chainOnly) { history.printText() }
            let missing = KeychainError(
                .itemNotFound, "the keychain has no identity \(name.quoted)",
                hint: "`pingate identity list` shows what it has")
            return invocation.report(missing, adding: history.json)
        }
        if invocation.has(.json) {
            Terminal.print(json: first.json.adding(["versions": versions]).adding(history.json))
        } else {
            let blankRow: [String] = []
            Terminal.print(table: Array(versions.map(\.rows).joined(separator: [blankRow])))
            history.printText()
        }
        return .fine
    }
}
