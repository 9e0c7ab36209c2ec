import Addresses
import PKI
import Support
import Trust

/// Reads saved `Public-Key-Pins` headers (RFC 7469), alone or within the output of `curl -i` or `curl -v`.
struct SavedHeaders {
    /// A line that starts a `Public-Key-Pins` header.
    private struct HeaderLine {
        /// What precedes the header's name, such as curl's `<` or a host.
        let lead: Substring
        let isReportOnly: Bool
        let value: String
    }

    private struct Header {
        /// Nil if no line before the header names a host.
        let host: HostName?
        let isReportOnly: Bool
        var value: String
        let place: SourceLine
    }

    /// What a browser would remember from one header.
    private struct Directives {
        let pins: PinSet
        let includesSubdomains: Bool
        let reportURI: String?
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

    /// Whether the text has such a header before anything that starts another format.
    static func recognises(_ text: String) -> Bool {
        guard text.utf8.count <= sizeLimit else { return false }
        let lines = text.utf8.split(separator: UInt8(ascii: "\n")).lazy.map { Substring($0) }
        let opensAnotherFormat: (Substring) -> Bool = { line in
            ["hosts:", "{", "<?xml", "<!--", "<plist", "<network"].contains(where: line.trimmed.hasPrefix)
        }
        return lines.prefix { !opensAnotherFormat($0) }.contains { headerLine($0) != nil }
    }

    func read(_ text: String) throws(Problem) {
        let found = scan(text)
        let fallback = fallbackHost(given: found.hosts)
        // A host gets one set of pins, and an enforced header wins over one that only reports.
        let enforcedFirst = found.headers.filter { !$0.isReportOnly } + found.headers.filter(\.isReportOnly)
        var pinned: Set<HostName> = []
        for header in enforcedFirst {
            guard let host = header.host ?? fallback else {
                throw Problem(
                    "nothing says which host sent this header", at: header.place,
                    hint: "put a line like `Host: api.bank.example` above it")
            }
            guard let directives = try directives(of: header) else { continue }
            if host.address != nil {
                section.warnIgnored(
                    "pins from an IP address", at: header.place, hint: "pin it in a native file")
            } else if pinned.insert(host).inserted {
                add(directives, for: host, at: header.place)
            } else {
                section.builder.warn(
                    "\(host) has one set of pins already, so this header is not used", at: header.place,
                    hint: "keep one header for each host")
            }
        }
    }

    private func add(_ directives: Directives, for host: HostName, at place: SourceLine) {
        let pattern = HostPattern(host, includingSubdomains: directives.includesSubdomains)
        section.add(
            [Stated(SettingValue(RuleKeys.pins, directives.pins), at: place)], for: pattern, at: place)
        if let uri = directives.reportURI {
            section.builder.addReportAddress(uri, as: .rfc7469, for: pattern, at: place)
        }
    }

    /// The headers in the text, and the hosts that its other lines name.
    private func scan(_ text: String) -> (headers: [Header], hosts: [HostName]) {
        var headers: [Header] = []
        var hosts: [HostName] = []
        var isInHeader = false
        for (index, line) in text.split(separator: "\n", omittingEmptySubsequences: false).enumerated() {
            if let start = Self.headerLine(line) {
                let header = Header(
                    host: Self.host(in: start.lead) ?? hosts.last, isReportOnly: start.isReportOnly,
                    value: start.value, place: SourceLine(file: file, line: index + 1))
                headers.append(header)
                isInHeader = true
            } else if isInHeader, Self.continuesHeader(line) {
                headers[headers.count - 1].value += " " + line
            } else {
                isInHeader = false
                if let host = Self.host(in: line) { hosts.append(host) }
            }
        }
        return (headers, hosts)
    }

    /// For a header with no host above it: the only host that the text names, or else the file's name.
    private func fallbackHost(given hosts: [HostName]) -> HostName? {
        if hosts.isEmpty { return hostInFileName }
        return Set(hosts).count == 1 ? hosts.first : nil
    }

    private static func headerLine(_ line: Substring) -> HeaderLine? {
        let reportOnly = "-report-only"
        let start = line.prefix(400).lowercased()
        guard !start.trimmed.hasPrefix("#"), let found = start.firstRange(of: name) else { return nil }
        let isReportOnly = start[found.upperBound...].hasPrefix(reportOnly)
        let nameEnd = start[..<found.upperBound].count + (isReportOnly ? reportOnly.count : 0)
        let rest = line.dropFirst(nameEnd).trimmed
        guard rest.hasPrefix(":") else { return nil }
        return HeaderLine(
            lead: start[..<found.lowerBound], isReportOnly: isReportOnly, value: String(rest.dropFirst()))
    }

    private static func continuesHeader(_ line: Substring) -> Bool {
        let directives = ["pin-", "max-age", "includesubdomains", "report-uri", ";"]
        return directives.contains(where: line.trimmed.lowercased().hasPrefix)
    }

    /// The host in a `Host:` header, in a curl command, or alone on its line as a name or a URL.
    private static func host(in line: Substring) -> HostName? {
        let words = line.prefix(1000).lowercased().split { $0.isWhitespace || "<>#$'\"".contains($0) }
        if words.count == 2, ["host:", ":authority:"].contains(words[0]) { return host(inWord: words[1]) }
        let isRequest = ["curl", "get", "head"].contains(words.first)
        let word: Substring? =
            if words.count == 1 {
                words[0]
            } else if isRequest {
                words.first { $0.hasPrefix("https://") }
            } else {
                nil
            }
        // Without a label, only a dot tells a host from any other word.
        guard let word, let host = host(inWord: word), host.text.contains(".") else { return nil }
        return host
    }

    /// The word is a URL, with or without its scheme, and perhaps a colon after it.
    private static func host(inWord word: Substring) -> HostName? {
        let bare = word.hasSuffix(":") ? word.dropLast() : word
        let url = "https://\(bare.trimmingPrefix("https://"))"
        return try? AbsoluteURL.Origin(of: url, schemes: [.https]).host
    }

    private var hostInFileName: HostName? {
        let ending = Self.endings.first(where: file.name.lowercased().hasSuffix) ?? ""
        return Self.host(in: file.name.dropLast(ending.count))
    }

    /// Nil if a browser would remember no pins from the header.
    private func directives(of header: Header) throws(Problem) -> Directives? {
        var pins: [Pin] = []
        var others: [String: String] = [:]
        for (name, value) in Self.namesAndValues(in: header.value) {
            if name == "pin-sha256" {
                pins.append(try Pin(foreign: value, decodedAs: [UInt8](base64: value), at: header.place))
            } else if !["max-age", "includesubdomains", "report-uri"].contains(name) {
                section.warnIgnored("the directive \(name.quoted)", at: header.place)
            } else if others.updateValue(value, forKey: name) != nil {
                section.warnIgnored(
                    "a header that repeats \(name)", at: header.place, hint: "remove one of them")
                return nil
            }
        }
        let age = others["max-age"].flatMap { UInt64(digits: $0) }
        guard header.isReportOnly || (age ?? 0) > 0 else {
            section.warnIgnored(
                "pins without a max-age above 0", at: header.place, hint: "add max-age=5184000")
            return nil
        }
        guard !pins.isEmpty else {
            throw Problem("the header has no pin-sha256", at: header.place, hint: Pin.advice)
        }
        return Directives(
            pins: PinSet(any: pins.distinct, enforce: !header.isReportOnly),
            includesSubdomains: others["includesubdomains"] != nil,
            reportURI: others["report-uri"])
    }

    /// Splits a header's value at each semicolon that is not in quotes.
    private static func namesAndValues(in value: String) -> [(name: String, value: String)] {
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
