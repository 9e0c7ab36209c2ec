import Arguments
import KeyAgent

extension Command {
    static let identityRemove = withKeychain(
        "identity remove", summary: "Delete every version of an identity", operands: ["NAME"],
        example: "pingate identity remove payments"
    ) { invocation in
        let name = invocation.operands[0]
        try invocation.keychain().perform(.removeIdentity(name))
        invocation.report("removed \(name)", ["removed": name])
    }
}
