import Addresses
import Arguments
import PKI
import Policy
import Support
import TLS
import Upstream

extension Command {
    private static let caller = Option("caller", "NAME", "Probe with this caller's access and identity")

    static let probe = Command(
        "probe", summary: "Connect as the gateway would, and show the chain, its pins and the verdict",
        operands: ["HOST[:PORT]"], options: [caller, .json], example: "pingate probe api.bank.example"
    ) { invocation in
        let endpoint = try Endpoint(hostOrURL: invocation.operands[0])
        let configuration = try Configuration.load(invocation.configFile)
        let name = invocation.value(of: caller).map(CallerName.init)
        if let name, !configuration.callers.names.contains(name) {
            throw Problem(
                "there is no caller \(name.text.quoted)",
                hint: "name one from `callers` in \(configuration.file)")
        }
        guard let probe = try configuration.probe([endpoint], as: name, showsIdentity: true).first else {
            return .no
        }
        if invocation.has(.json) { Terminal.print(json: probe.json) } else { probe.printText() }
        if case .success(let proof)? = probe.verdict {
            for report in proof.reports { Terminal.warning(Problem(report.detail, hint: report.fix)) }
        }
        guard let refusal = probe.refusal else { return .fine }
        Terminal.error(Problem(refusal.detail, hint: refusal.fix))
        return .no
    }
}

extension Probe {
    private var report: VerdictReport? {
        switch verdict {
        case .success(let proof): VerdictReport(proof)
        case .failure(let distrust): VerdictReport(distrust, host: endpoint.host)
        case nil: nil
        }
    }

    /// `trusted` and `kind` speak for the whole connection; the other fields of a verdict, for the chain.
    fileprivate var json: JSON {
        let connection: [(name: String, value: JSON)] = [
            ("trusted", (refusal == nil).json), ("host", endpoint.host.json),
            ("port", Int(endpoint.port).json),
            ("address", address.json), ("tls_version", (negotiated?.version).json),
            ("suite", (negotiated?.suite).json),
            ("identity", identityName.json), ("identity_requested", wasAskedForIdentity.json),
            ("kind", (refusal?.name).json), ("detail", (refusal?.detail).json), ("fix", (refusal?.fix).json),
            ("chain", chain.map(\.pem).json), ("pins", chain.map(\.pin).json),
        ]
        return .object(
            connection
                + (report?.fields ?? []).filter { field in !connection.contains { $0.name == field.name } })
    }

    fileprivate func printText() {
        let identity = identityName.map {
            wasAskedForIdentity ? $0 : "\($0), which the origin did not ask for in the handshake"
        }
        let rows: [(String, String?)] = [
            ("host", endpoint.description), ("address", address?.description),
            ("tls", negotiated.map { "TLS \($0.version), \($0.suite)" }),
            (
                "identity",
                negotiated == nil
                    ? nil : identity ?? (wasAskedForIdentity ? "none, though the origin asks for one" : nil)
            ),
        ]
        Terminal.print(table: rows.compactMap { label, value in value.map { [label, $0] } })
        if let report {
            Terminal.print("\n" + report.text)
        } else if !chain.isEmpty {
            Terminal.print("\nserved, but not judged:")
            Terminal.print(table: chain.map { ["  \($0.pin)", $0.subject] })
        }
        if case .failure? = verdict { return }
        if let refusal { Terminal.print("\(report == nil ? "\n" : "")refused: \(refusal.name)") }
    }
}
