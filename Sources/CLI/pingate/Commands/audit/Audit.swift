import Arguments
import Inspection
import Installation
import Policy
import Support

private enum AuditFormat: String, CaseIterable { case text, json, sarif }

extension Option {
    fileprivate static let auditFormat = Option("format", "FORMAT", "text (the default), json or sarif")
}

extension Command {
    static let audit = Command(
        "audit", summary: "Report this deployment against OWASP MASVS, with every exception to ATS",
        options: [.auditFormat, .json], example: "pingate audit --format sarif > pingate.sarif"
    ) { invocation in
        let defaultFormat: AuditFormat = invocation.has(.json) ? .json : .text
        let format = try invocation.choice(.auditFormat) ?? defaultFormat
        KeychainSite.guardMemory()
        let report = AuditReport(of: try Configuration.load(invocation.configFile))
        switch format {
        case .text: Terminal.print(report.text)
        case .json: Terminal.print(json: report.json)
        case .sarif: Terminal.print(json: report.sarif)
        }
        return report.hasPassed ? .fine : .no
    }
}
