import Arguments
import Installation
import Support

extension Option {
    fileprivate static let chainOnly = Option("pem", nil, "Print only its certificates, as PEM")
}

extension Command {
    static let identityShow = withKeychain(
        "identity show", summary: "Show an identity's certificates, and how its key is kept",
        operands: ["NAME"],
        options: [.chainOnly], example: "pingate identity show payments"
    ) { invocation in
        let stages = try invocation.identities().stages(of: invocation.operands[0])
        if invocation.has(.json) {
            Terminal.print(json: stages.first.json)
        } else if invocation.has(.chainOnly) {
            Terminal.print(stages.flatMap(\.chain).map(\.pem).joined().trimmed)
        } else {
            let blankRow: [String] = []
            Terminal.print(table: Array(stages.map(\.rows).joined(separator: [blankRow])))
        }
    }
}
