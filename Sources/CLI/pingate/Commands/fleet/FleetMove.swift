import Arguments
import Installation
import Support

extension Command {
    static let fleetMove = withKeychain(
        "fleet move", summary: "Copy this gateway's keychain and journal to the database that a fleet shares",
        example: "pingate fleet move"
    ) { invocation in
        let kept = try invocation.site().moveToFleet()
        for name in kept { Terminal.note("\(name.quoted) is for this device only, and stays here.") }
        invocation.report("the database has this keychain and journal", ["kept_here": kept])
        Terminal.note("Next: run `pingate serve` here, and elsewhere with the same configuration and key.")
    }
}
