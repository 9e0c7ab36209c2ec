import Arguments
import Installation
import KeyAgent
import Support

extension Command {
    static let identityActivate = withKeychain(
        "identity activate", summary: "Put an identity's next version in use", operands: ["NAME"],
        example: "pingate identity activate payments"
    ) { invocation in
        let inUse = StoredIdentity(try invocation.keychain().activateIdentity(named: invocation.operands[0]))
        invocation.report("activated \(inUse.summary)", inUse.json)
    }

    static let identityRollBack = withKeychain(
        "identity rollback", summary: "Go back to an identity's previous version", operands: ["NAME"],
        example: "pingate identity rollback payments"
    ) { invocation in
        let inUse = StoredIdentity(try invocation.keychain().rollBackIdentity(named: invocation.operands[0]))
        invocation.report("rolled back \(inUse.summary)", inUse.json)
    }
}
