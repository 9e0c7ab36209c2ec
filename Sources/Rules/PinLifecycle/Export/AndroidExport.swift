import Policy
import Support
import Trust

/// A network_security_config.xml with the pins and the cleartext exceptions.
struct AndroidExport {
    private struct Record: Equatable {
        let pins: PinSet?
        let allowsCleartext: Bool
    }

    private let outline: Outline

    init(_ outline: Outline) { self.outline = outline }

    var text: String {
        let base = Record(pins: nil, allowsCleartext: outline.rule(for: nil).transport.allowsCleartext)
        let domains = outline.domains(over: base) {
            Record(pins: $0.pins?.asOneList, allowsCleartext: $0.transport.allowsCleartext)
        }
        let configs = domains.flatMap { domain in
            let cleartext = domain.record.allowsCleartext
            let name = "<domain includeSubdomains=\"\(domain.includesSubdomains)\">\(domain.name)</domain>"
            let attributes =
                cleartext == base.allowsCleartext ? "" : " cleartextTrafficPermitted=\"\(cleartext)\""
            let pins = domain.record.pins.map(pinSet) ?? []
            return element("domain-config", attributes: attributes, [name] + pins)
        }
        let baseConfig = base.allowsCleartext ? ["<base-config cleartextTrafficPermitted=\"true\"/>"] : []
        let root = element("network-security-config", baseConfig + configs)
        return (["<?xml version=\"1.0\" encoding=\"utf-8\"?>"] + root).joined(separator: "\n")
    }

    /// Android has no report-only mode. `overridePins` keeps it from blocking, and TrustKit, if present, reports.
    private func pinSet(_ pins: PinSet) -> [String] {
        let set = element(
            "pin-set", attributes: pins.expires.map { " expiration=\"\($0)\"" } ?? "",
            pins.any.map { "<pin digest=\"SHA-256\">\($0.digest.base64)</pin>" })
        guard !pins.enforce else { return set }
        return set + element("trust-anchors", ["<certificates src=\"system\" overridePins=\"true\"/>"])
            + ["<trustkit-config enforcePinning=\"false\" disableDefaultReportUri=\"true\"/>"]
    }
}
