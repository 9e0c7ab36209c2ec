import Arguments
import Inspection
import Policy
import Support

extension Command {
    static let explain = Command(
        "explain", summary: "Show the settings in force for a host, and where each comes from",
        operands: ["HOST[:PORT]"], options: [.json], example: "pingate explain api.bank.example"
    ) { invocation in
        let operand = try HostOperand(invocation.operands[0])
        let configuration = try Configuration.load(invocation.configFile)
        let explanation = Explanation(of: operand.endpoint, scheme: operand.scheme, under: configuration)
        if invocation.has(.json) {
            Terminal.print(json: explanation.json)
        } else {
            Terminal.print(explanation.summary)
            Terminal.print(table: explanation.rows)
        }
        return .fine
    }
}
