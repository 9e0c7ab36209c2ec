import Addresses
import PKI
import Support
import Trust

/// Reads saved `Public-Key-Pins` headers (RFC 7469), alone or within the output of `curl -i` or `curl -v`.
struct SavedHeaders {
    private struct Header {
        let host: HostName?
        let isReportOnly: Bool
        var value: String
        let place: SourceLine
    }

    private static let sizeLimit = 4 << 20
    private static let name = "public-key-pins"
    private static let endings = [".txt", ".hpkp", ".headers", ".header", ".http", ".pins"]

    private let section: ForeignSection
    private let file: FilePath

    init(builder: RuleBuilder, file: FilePath) {
        section = ForeignSection(builder: builder, platform: "a browser")
        self.file = file
    }

    static func recognises(_ text: String) -> Bool {
        guard text.utf8.count <= sizeLimit else { return false }
        let lines = text.utf8.split(separator: 0x0A).lazy.map { Substring($0) }
        let opensAnotherFormat: (Substring) -> Bool = { line in
            ["hosts:", "{", "<?xml", "<!--", "<plist", "<network"].contains(where: line.trimmed.hasPrefix)
        }
        return lines.prefix { !opensAnotherFormat($0) }.contains { split($0) != nil }
    }

    func read(_ text: String) throws(Problem) {
        var (headers, hosts): ([Header], [HostName]) = ([], [])
        var isContinuing = false
        for (number, line) in text.split(separator: "\n", omittingEmptySubsequences: false).enumerated() {
            if let (lead, isReportOnly, value) = Self.split(line) {
                let (host, place) = (
                    Self.host(in: lead) ?? hosts.last, SourceLine(file: file, line: number + 1)
                )
                headers.append(Header(host: host, isReportOnly: isReportOnly, value: value, place: place))
                isContinuing = true
            } else if isContinuing, Self.continuesHeader(line) {
                headers[headers.count - 1].value += " " + line
            } else {
                isContinuing = false
                if let host = Self.host(in: line) { hosts.append(host) }
            }
        }
        let fallback = hosts.isEmpty ? hostInFileName : Set(hosts).count == 1 ? hosts.first : nil
        var pinned: Set<HostName> = []
        for header in headers.filter({ !$0.isReportOnly }) + headers.filter(\.isReportOnly) {
            guard let host = header.host ?? fallback else {
                throw Problem(
                    "nothing says which host sent this header", at: header.place,
                    hint: "put a line like `Host: api.bank.example` above it")
            }
            guard let (pins, includesSubdomains, reportURI) = try policy(of: header) else { continue }
            if host.address != nil {
                section.ignore("pins from an IP address", at: header.place, hint: "pin it in a native file")
            } else if pinned.insert(host).inserted {
                let pattern = HostPattern(host, includingSubdomains: includesSubdomains)
                section.add([(.pins(pins), header.place)], for: pattern, at: header.place)
                if let reportURI {
                    section.builder.report(to: reportURI, as: .rfc7469, for: pattern, at: header.place)
                }
            } else {
                section.builder.warn(
                    "\(host) has one set of pins already, so this header is not used", at: header.place,
                    hint: "keep one header for each host")
            }
        }
    }

    /// A header's line as what precedes its name, its kind, and its value.
    private static func split(_ line: Substring) -> (lead: Substring, isReportOnly: Bool, value: String)? {
        let start = line.prefix(400).lowercased()
        guard !start.trimmed.hasPrefix("#"), let found = start.firstRange(of: name) else { return nil }
        let isReportOnly = start[found.upperBound...].hasPrefix("-report-only")
        let rest = line.dropFirst(start[..<found.upperBound].count + (isReportOnly ? 12 : 0)).trimmed
        guard rest.hasPrefix(":") else { return nil }
        return (start[..<found.lowerBound], isReportOnly, String(rest.dropFirst()))
    }

    private static func continuesHeader(_ line: Substring) -> Bool {
        let directives = ["pin-", "max-age", "includesubdomains", "report-uri", ";"]
        return directives.contains(where: line.trimmed.lowercased().hasPrefix)
    }

    /// The host in a `Host:` header, in a curl command, or alone on its line as a name or a URL.
    private static func host(in line: Substring) -> HostName? {
        let words = line.prefix(1000).lowercased().split { $0.isWhitespace || "<>#$'\"".contains($0) }
        let isLabelled = words.count == 2 && ["host:", ":authority:"].contains(words[0])
        let url =
            ["curl", "get", "head"].contains(words.first) ? words.first { $0.hasPrefix("https://") } : nil
        guard let word = isLabelled ? words.last : url ?? (words.count == 1 ? words.first : nil) else {
            return nil
        }
        let authority = word.trimmingPrefix("https://").prefix { $0 != "/" }
        guard isLabelled || authority.dropLast().contains(".") else { return nil }
        return try? Endpoint(
            parsing: authority.hasSuffix(":") ? authority.dropLast() : authority, defaultPort: 443
        ).host
    }

    private var hostInFileName: HostName? {
        let ending = Self.endings.first(where: file.name.lowercased().hasSuffix) ?? ""
        return Self.host(in: file.name.dropLast(ending.count))
    }

    /// Nil if a browser would note no pins from it.
    private func policy(of header: Header) throws(Problem) -> (
        pins: PinSet, includesSubdomains: Bool, reportURI: String?
    )? {
        var pins: [Pin] = []
        var others: [String: String] = [:]
        for (name, value) in Self.directives(in: header.value) {
            if name == "pin-sha256" {
                pins.append(try Pin(foreign: value, decodedAs: [UInt8](base64: value), at: header.place))
            } else if !["max-age", "includesubdomains", "report-uri"].contains(name) {
                section.ignore("the directive \(name.quoted)", at: header.place)
            } else if others.updateValue(value, forKey: name) != nil {
                section.ignore("a header that repeats \(name)", at: header.place, hint: "remove one of them")
                return nil
            }
        }
        let age = others["max-age"].flatMap { UInt64(digits: $0) }
        guard header.isReportOnly || (age ?? 0) > 0 else {
            section.ignore("pins without a max-age above 0", at: header.place, hint: "add max-age=5184000")
            return nil
        }
        guard !pins.isEmpty else {
            throw Problem("the header has no pin-sha256", at: header.place, hint: Pin.advice)
        }
        return (
            PinSet(any: pins.distinct, enforce: !header.isReportOnly), others["includesubdomains"] != nil,
            others["report-uri"]
        )
    }

    private static func directives(in value: String) -> [(name: String, value: String)] {
        var isQuoted = false
        let parts = value.split { character in
            if character == "\"" { isQuoted.toggle() }
            return character == ";" && !isQuoted
        }
        return parts.map(\.trimmed).filter { !$0.isEmpty }.map { part in
            let name = part.prefix { $0 != "=" }
            return (name.trimmed.lowercased(), part.dropFirst(name.count + 1).filter { $0 != "\"" }.trimmed)
        }
    }
}
