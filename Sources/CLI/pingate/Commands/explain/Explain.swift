import Arguments
import Inspection
import Policy
import Support

extension Option {
    fileprivate static let askingCaller = Option("caller", "NAME", "Explain for this caller")
    fileprivate static let serviceAccount = Option(
        "service-account", "NAMESPACE/NAME", "Explain for the caller that this service account is")
    fileprivate static let method = Option(
        "method", "METHOD", "Explain a request with this method (default: GET)")
    fileprivate static let path = Option("path", "PATH", "Explain a request for this path (default: /)")
}

extension Command {
    static let explain = Command(
        "explain", summary: "Show the settings in force for a host, and where each comes from",
        operands: ["HOST[:PORT]"], options: [.askingCaller, .serviceAccount, .method, .path, .json],
        example: "pingate explain api.bank.example"
    ) { invocation in
        let operand = try HostOperand(invocation.operands[0])
        let configuration = try Configuration.load(invocation.configFile)
        let explanation = Explanation(
            of: operand.endpoint, scheme: operand.scheme,
            caller: try caller(in: invocation, among: configuration.callers),
            request: try request(in: invocation), under: configuration)
        if invocation.has(.json) {
            Terminal.print(json: explanation.json)
        } else {
            Terminal.print(explanation.summary)
            Terminal.print(table: explanation.rows)
        }
        return .fine
    }

    private static func caller(in invocation: Invocation, among callers: CallerTable) throws(Problem)
        -> CallerName?
    {
        guard let written = invocation.value(of: .serviceAccount) else {
            return invocation.value(of: .askingCaller).map(CallerName.init)
        }
        guard !invocation.has(.askingCaller) else {
            throw Problem("--caller and --service-account both say who is calling", hint: "leave one out")
        }
        let account = try ServiceAccount(parsing: written)
        guard let caller = callers.caller(runningAs: account) else {
            throw Problem(
                "the service account \(account) is not one of the gateway's callers, so it reaches no host",
                hint: "if it should be, add {service_account: \(account)} under `callers`")
        }
        return caller.name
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
        return RequestSpellings(method: method, path: path.withoutQuery)
    }
}
