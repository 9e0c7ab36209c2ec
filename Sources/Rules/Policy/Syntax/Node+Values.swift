import Addresses
import Support

/// A node read as one kind of value. A `wanted` parameter names that kind in the error, as in "a path".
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

    /// The values of a map, by key. A value that is not a map stands for a map with only `shorthand`.
    func values<Key: RawRepresentable<String> & CaseIterable & Hashable>(
        in section: String, shorthandFor shorthand: Key
    ) throws(Problem) -> [Key: Node] {
        guard case .map(let fields) = content else { return [shorthand: self] }
        var values: [Key: Node] = [:]
        for field in fields { values[try field.name(among: Key.self, in: section)] = field.value }
        return values
    }

    /// Nil if the text is not one of YAML's words for true and false.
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
        let written = text?.trimmed ?? ""
        // Tools that generate JSON may write a whole number as 443.0.
        let digits = written.hasSuffix(".0") ? written.dropLast(2) : written[...]
        guard let number = Int(digits: digits), range.contains(number) else {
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

    /// A relative path starts from the folder of the file that it is written in.
    func path() throws(Problem) -> FilePath {
        var written = try string("a path")[...]
        while written.hasPrefix("./") { written = written.dropFirst(2).drop { $0 == "/" } }
        let folder = place.file.folder
        if written.isEmpty || written == "." { return folder }
        return folder.resolving(String(written))
    }

    /// The name of a keychain item. The error does not repeat the text, which may be the secret itself.
    func keychainItem() throws(Problem) -> String {
        let name = text?.trimmed ?? ""
        guard name.dropFirst().dropLast().contains("/"), name.printable == name else {
            throw Problem(
                "this must name a keychain item, as SERVICE/ACCOUNT, and not be the secret itself", at: place,
                hint: "store the secret with `pingate keychain set SERVICE/ACCOUNT`, and write that name here"
            )
        }
        return name
    }

    func hostName() throws(Problem) -> HostName {
        try parsed("a host name") { text throws(Problem) in try HostName(parsing: text) }
    }

    func endpoint() throws(Problem) -> Endpoint {
        try parsed("HOST:PORT") { text throws(Problem) in try Endpoint(parsing: text) }
    }

    /// At least one address or range.
    func networks(_ wanted: String, hint: String) throws(Problem) -> [IPRange] {
        try nonEmptyItems(wanted, hint: hint).map { item throws(Problem) in try item.network() }
    }

    private func network() throws(Problem) -> IPRange {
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
        var host: Substring = "localhost"
        var portText = written[...]
        if let colon = written.lastIndex(of: ":") {
            host = written[..<colon]
            portText = written[colon...].dropFirst()
        }
        let isBareIPv6 = host.contains(":") && !host.hasPrefix("[")
        guard !isBareIPv6, let port = UInt16(digits: portText),
            let ip = (try? HostName(parsing: host))?.addressOrLoopback
        else {
            throw unexpected(
                "an IP address and a port", hint: "write it like 127.0.0.1:3128, or \"[::1]:3128\" in quotes")
        }
        return SocketAddress(ip: ip, port: port)
    }
}

extension SocketAddress {
    /// An address to bind that a command line gives, in the same forms as in the configuration.
    package init(listeningOn text: String) throws(Problem) {
        do { self = try Node(content: .text(text), place: SourceLine(file: "")).listeningAddress() } catch {
            throw Problem(error.message, hint: error.hint)
        }
    }
}

extension HostName {
    /// The address that this is, with `localhost` taken as 127.0.0.1. Nil for any other name.
    var addressOrLoopback: IPAddress? { text == "localhost" ? .loopback : address }
}
