import Addresses
import Support

extension Node {
    func string(_ wanted: String) throws(Problem) -> String {
        guard let text = text?.trimmed, !text.isEmpty, !text.utf8.contains(0) else {
            throw unexpected(wanted, hint: "write one value after the colon")
        }
        return text
    }

    /// Parses the text, and blames this line for a failure.
    func parsed<Value>(_ wanted: String, by parse: (String) throws(Problem) -> Value) throws(Problem) -> Value
    {
        let text = try string(wanted)
        do { return try parse(text) } catch { throw error.located(at: place) }
    }

    func nonEmptyItems(_ wanted: String, hint: String) throws(Problem) -> [Node] {
        guard !items.isEmpty else { throw unexpected(wanted, hint: hint) }
        return items
    }

    var booleanIfAny: Bool? {
        switch text?.trimmed.lowercased() {
        case "true", "yes", "on": true
        case "false", "no", "off": false
        default: nil
        }
    }

    func boolean() throws(Problem) -> Bool {
        guard let booleanIfAny else { throw unexpected("true or false", hint: "write true or false") }
        return booleanIfAny
    }

    func integer(in range: ClosedRange<Int>) throws(Problem) -> Int {
        let digits = text.map(\.trimmed).map { $0.hasSuffix(".0") ? String($0.dropLast(2)) : $0 }
        guard let number = digits.flatMap({ Int(digits: $0) }), range.contains(number) else {
            throw unexpected(
                "a whole number from \(range.lowerBound) to \(range.upperBound)", hint: "write digits only")
        }
        return number
    }

    func duration() throws(Problem) -> Duration {
        guard let span = text.flatMap({ Duration(withUnit: $0.trimmed) }), span > .zero, span <= .days(3650)
        else {
            throw unexpected(
                "a length of time from 1ms to 3650d",
                hint: "write a whole number and a unit, as in 250ms, 30s, 5m, 1h or 7d")
        }
        return span
    }

    func choice<Choice: RawRepresentable<String> & CaseIterable>(of _: Choice.Type) throws(Problem) -> Choice
    {
        if let chosen = text.flatMap({ Choice(rawValue: $0.trimmed.lowercased()) }) { return chosen }
        let words = Choice.allCases.map(\.rawValue)
        throw unexpected(
            words.joined(separator: " or "),
            hint: text?.nearest(among: words).map { "did you mean \"\($0)\"?" } ?? "write one of these words")
    }

    /// Relative to the file that names it.
    func path() throws(Problem) -> FilePath {
        var written = try string("a path")[...]
        while written.hasPrefix("./") { written = written.dropFirst(2).drop { $0 == "/" } }
        return written.isEmpty || written == "."
            ? place.file.folder : place.file.folder.resolving(String(written))
    }

    func network() throws(Problem) -> IPRange {
        guard let range = text.flatMap({ IPRange($0.trimmed) }) else {
            throw unexpected("an address or a CIDR range", hint: "write it like 10.1.0.0/16 or fd00::/8")
        }
        return range
    }

    func tlsVersion() throws(Problem) -> TLSVersion {
        let number = text?.trimmed.lowercased().trimmingPrefix("tls").trimmingPrefix("v").trimmed
        guard let version = TLSVersion.allCases.first(where: { $0.description == number }) else {
            throw unexpected("a TLS version", hint: "write \"1.0\", \"1.1\", \"1.2\" or \"1.3\"")
        }
        return version
    }

    /// An address to bind. Port 0 leaves the choice to the system, and a port alone means loopback.
    func listeningAddress() throws(Problem) -> SocketAddress {
        let written = try string("an address and port").lowercased()
        let colon = written.lastIndex(of: ":")
        let host = colon.map { String(written[..<$0]) } ?? "localhost"
        guard let port = UInt16(digits: colon.map { written[$0...].dropFirst() } ?? written[...]),
            host.hasPrefix("[") || !host.contains(":"),
            let ip = try? HostName(parsing: host == "localhost" ? "127.0.0.1" : host).address
        else {
            throw unexpected(
                "an IP address and a port", hint: "write it like 127.0.0.1:3128, or \"[::1]:3128\" in quotes")
        }
        return SocketAddress(ip: ip, port: port)
    }
}
