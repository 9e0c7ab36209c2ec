import Addresses
import PKI
import Support
import TLS
import Upstream

extension Probe {
    /// The verdict's fields follow the connection's. Where both have a field, such as `trusted` or `kind`, it
    /// speaks for the whole connection and not only for the chain.
    var json: JSON {
        let connection: JSON = [
            "trusted": refusal == nil, "host": endpoint.host, "port": Int(endpoint.port), "address": address,
            "tls_version": negotiated?.version, "suite": negotiated?.suite,
            "group": negotiated?.group, "post_quantum": negotiated?.isPostQuantum, "identity": identityName,
            "identity_requested": wasAskedForIdentity, "kind": refusal?.name, "detail": refusal?.detail,
            "fix": refusal?.fix, "chain": chain.map(\.pem), "pins": chain.map(\.pin),
            "endpoints": targets.map(\.summary),
        ]
        let taken = Set(connection.members.map(\.name))
        let ofChain = report?.json.members.filter { !taken.contains($0.name) } ?? []
        return connection.adding(.object(ofChain))
    }

    /// How one of several endpoints fared.
    private var summary: JSON {
        [
            "endpoint": target, "address": address, "trusted": refusal == nil, "kind": refusal?.name,
            "detail": refusal?.detail, "fix": refusal?.fix, "pins": chain.map(\.pin),
        ]
    }

    var text: String {
        var lines = Terminal.lines(ofTable: connectionRows)
        if let report {
            // There is one verdict, and it speaks for the whole connection.
            lines += ["", refusal.map { report.text(acceptedAs: "refused: \($0.name)") } ?? report.text]
            return lines.joined(separator: "\n")
        }
        if !chain.isEmpty {
            lines += ["", "served, but not judged:"]
            lines += Terminal.lines(ofTable: chain.map { ["  \($0.pin)", $0.subject] })
        }
        if let refusal { lines += ["", "refused: \(refusal.name)"] }
        return lines.joined(separator: "\n")
    }

    private var report: VerdictReport? {
        switch verdict {
        case .success(let proof): VerdictReport(proof)
        case .failure(let distrust): VerdictReport(distrust, host: endpoint.host)
        case nil: nil
        }
    }

    private var connectionRows: [[String]] {
        var rows = [["host", endpoint.description]]
        for other in targets {
            let outcome = other.refusal?.name ?? "passes"
            let remark = other.target == target ? ", shown below" : ""
            rows.append(["endpoint", "\(other.target ?? endpoint): \(outcome)\(remark)"])
        }
        if let address { rows.append(["address", address.description]) }
        guard let negotiated else { return rows }
        rows.append(["tls", "TLS \(negotiated.version), \(negotiated.suite)"])
        if let group = negotiated.group {
            rows.append(["group", group + (negotiated.isPostQuantum ? ", post-quantum" : "")])
        }
        if let identityName {
            let remark = wasAskedForIdentity ? "" : ", which the origin did not ask for in the handshake"
            rows.append(["identity", identityName + remark])
        } else if wasAskedForIdentity {
            rows.append(["identity", "none, though the origin asks for one"])
        }
        return rows
    }
}
