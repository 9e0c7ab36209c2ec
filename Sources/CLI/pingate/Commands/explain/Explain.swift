import Arguments
import Inspection
import Policy
import Support

extension Option {
    fileprivate static let askingCaller = Option("caller", "NAME", "Explain for this caller")
    fileprivate static let method = Option(
        "method", "METHOD", "Explain a request with this method (default: GET)")
    fileprivate static let path = Option("path", "PATH", "Explain a request for this path (default: /)")
}

extension Command {
    static let explain = Command(
        "explain", summary: "Show the settings in force for a host, and where each comes from",
        operands: ["HOST[:PORT]"], options: [.askingCaller, .method, .path, .json],
        example: "pingate explain api.bank.example"
    ) { invocation in
        let operand = try HostOperand(invocation.operands[0])
        let configuration = try Configuration.load(invocation.configFile)
        let explanation = Explanation(
            of: operand.endpoint, scheme: operand.scheme,
            caller: invocation.value(of: .askingCaller).map(CallerName.init),
            request: try request(in: invocation), under: configuration)
        if invocation.has(.json) {
            Terminal.print(json: explanation.json)
        } else {
            Terminal.print(explanation.summary)
            Terminal.print(table: explanation.rows)
        }
        return .fine
    }

    /// Nil if the command asks only about the host.
    private static func request(in invocation: Invocation) throws(Problem) -> RequestSpellings? {
        guard invocation.has(.method) || invocation.has(.path) else { return nil }
        let path = invocation.value(of: .path) ?? "/"
        guard path.hasPrefix("/") else {
            throw Problem(
                "the path \(path.quoted) does not begin with a slash",
                hint: "write it like --path /v1/charges")
        }
        let method = invocation.value(of: .method)?.uppercased() ?? "GET"
        return RequestSpellings(method: method, path: String(path.prefix { $0 != "?" }))
    }
}
