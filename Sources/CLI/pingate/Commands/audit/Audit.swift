import Arguments
import Installation
import Policy
import Support

extension Option {
    fileprivate static let auditFormat = Option("format", "FORMAT", "text (the default), json or sarif")
}

extension Command {
    static let audit = Command(
        "audit", summary: "Report this deployment against OWASP MASVS, with every exception to ATS",
        options: [.auditFormat, .json], example: "pingate audit --format sarif > pingate.sarif"
    ) { invocation in
        let format: AuditReport.Format =
            try invocation.choice(.auditFormat) ?? (invocation.has(.json) ? .json : .text)
        KeychainSite.guardMemory()
        let report = AuditReport(of: Deployment(try Configuration.load(invocation.configFile)))
        switch format {
        case .text: Terminal.print(report.text)
        case .json: Terminal.print(json: report.json)
        case .sarif: Terminal.print(json: report.sarif)
        }
        return report.count(.fail) == 0 ? .fine : .no
    }
}
