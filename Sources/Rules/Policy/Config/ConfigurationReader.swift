import Addresses
import Support
import Trust

/// Reads pingate.yaml, and then the pin files that it names.
struct ConfigurationReader {
    enum Key: String, CaseIterable {
        case include
        case listen, admin, workers, state, keychain, limits, dns, callers, defaults, hosts
        case pinFiles = "pin_files"
        case probeInterval = "probe_interval"
        case transparencyLogs = "transparency_logs"
        case database, credentials, monitoring
        case identities, secrets, ca, kubernetes
    }

    typealias Sections = [Key: Node]

    private let file: FilePath
    private let builder: RuleBuilder

    init(file: FilePath, reader: SourceReader) {
        self.file = file
        builder = RuleBuilder(reader: reader)
    }

    func locations() throws(Problem) -> Locations {
        var sections = Sections()
        for field in try topLevelFields() {
            // Other unknown keys are passed over, but a misspelt location would send the command to the wrong place.
            let resemblesLocation = field.key.nearest(among: ["state", "keychain", "database"]) != nil
            guard resemblesLocation || Key(rawValue: field.key) != nil else { continue }
            sections[try field.name(among: Key.self, in: file.name)] = field.value
        }
        return try locations(in: sections)
    }

    func listeners() throws(Problem) -> [Listener] {
        guard let section = try topLevelFields().first(where: { $0.key == Key.listen.rawValue }) else {
            return Listener.standard
        }
        return try section.value.items.map { item throws(Problem) in
            try Listener(item, reader: builder.reader)
        }
    }

    func read(with selection: PinFileSelection = .init()) -> LoadOutcome {
        var configuration: Configuration?
        builder.attempt { () throws(Problem) in
            configuration = try self.configuration(from: sections(), with: selection)
        }
        return LoadOutcome(
            configuration: builder.errors.isEmpty ? configuration : nil,
            errors: builder.errors.distinct,
            warnings: builder.warnings.distinct, sources: builder.reader.snapshot)
    }

    private func topLevelFields() throws(Problem) -> [Node.Field] {
        guard builder.reader.item(at: file) != .missing else {
            throw Problem(
                "the configuration \(file) does not exist",
                hint: "run `pingate init` to make one, or name yours with --config or PINGATE_CONFIG")
        }
        let text = String(savedText: try builder.reader.bytes(of: file, namedAt: nil))
        return try YAMLReader.document(text, from: file).fields(like: "hosts: {api.bank.example: {…}}")
    }

    /// The top-level keys as they are written, with the callers and credentials of included files among them.
    func writtenSections() throws(Problem) -> Sections {
        let sections = try sections()
        return IncludedFiles(listedIn: sections[.include], by: file, builder: builder).added(to: sections)
    }

    private func sections() throws(Problem) -> Sections {
        var sections = Sections()
        let fields = try topLevelFields()
        for field in fields where !field.key.hasPrefix("limits.") {
            builder.attempt { () throws(Problem) in
                sections[try field.name(among: Key.self, in: file.name)] = field.value
            }
        }
        for field in fields where field.key.hasPrefix("limits.") {
            builder.attempt { () throws(Problem) in
                sections[.limits] = try nesting(field, in: sections[.limits])
            }
        }
        return sections
    }

    /// Moves a dotted key such as `limits.streams` into its section, so that advice can be pasted as it is printed.
    private func nesting(_ dotted: Node.Field, in section: Node?) throws(Problem) -> Node {
        let key = String(dotted.key.trimmingPrefix("limits."))
        let nested = try section?.fields(like: "limits: {connect_timeout: 10s}") ?? []
        if let first = nested.first(where: { $0.key == key }) {
            throw Problem(
                "`\(dotted.key)` is repeated; \(first.place) sets it too", at: dotted.place,
                hint: "remove one")
        }
        let added = Node.Field(key: key, place: dotted.place, value: dotted.value)
        return Node(content: .map(nested + [added]), place: section?.place ?? dotted.place)
    }

    private func locations(in sections: Sections) throws(Problem) -> Locations {
        var keychain = try sections[.keychain].map(KeychainSettings.init) ?? KeychainSettings()
        keychain.database = try sections[.database].map(DatabaseSettings.init)
        return Locations(
            state: try sections[.state]?.path() ?? file.folder.resolving("state"), keychain: keychain)
    }

    private func configuration(from own: Sections, with selection: PinFileSelection) throws(Problem)
        -> Configuration
    {
        let included = IncludedFiles(listedIn: own[.include], by: file, with: selection, builder: builder)
        let sections = included.added(to: own)
        /// Nil if the section is absent or wrong; an error is recorded, and loading goes on.
        func value<Value>(_ key: Key, _ read: (Node) throws(Problem) -> Value) -> Value? {
            var value: Value?
            builder.attempt { () throws(Problem) in value = try sections[key].map(read) }
            return value
        }
        var locations = Locations(state: file.folder)
        builder.attempt { () throws(Problem) in locations = try self.locations(in: sections) }
        let listeners = value(.listen, distinctListeners) ?? Listener.standard
        let admin = value(.admin) { node throws(Problem) in try adminAddress(node, beside: listeners) }
        let workers = value(.workers) { node throws(Problem) in try node.integer(in: 1...1024) }
        let limits = value(.limits, Limits.init) ?? Limits()
        builder.reader.limitFiles(toBytes: limits.fileBytes)
        let dns = value(.dns) { node throws(Problem) in try DNSSettings(node, reader: builder.reader) }
        let isProbingOff = sections[.probeInterval]?.booleanIfAny == false
        var probeInterval: Duration?
        if !isProbingOff {
            probeInterval = value(.probeInterval) { node throws(Problem) in try node.duration() } ?? .hours(1)
        }
        let callers = value(.callers) { node throws(Problem) in try CallerTable(node, builder: builder) }
        if sections[.callers] == nil {
            builder.attempt { () throws(Problem) in try requireLoopback(listeners) }
        }
        if let callers {
            builder.attempt { () throws(Problem) in try callers.requireCertificateListener(among: listeners) }
            builder.attempt { () throws(Problem) in try callers.requireTokenListener(among: listeners) }
        }
        let kubernetes = value(.kubernetes) { node throws(Problem) in
            try KubernetesSettings(node, reader: builder.reader)
        }
        let authority = value(.ca) { node throws(Problem) in
            try DeclaredAuthority(node, beside: locations.keychain)
        }
        let logs = value(.transparencyLogs) { node throws(Problem) in
            try TransparencyLogs(
                json: builder.reader.bytes(of: node.path(), namedAt: node.place), from: node.path())
        }
        builder.hasTransparencyLogs = sections[.transparencyLogs] != nil

        let credentials =
            value(.credentials) { node throws(Problem) in try CredentialTable(node, builder: builder) }
            ?? CredentialTable()
        let monitoring = value(.monitoring, MonitoringSettings.init) ?? MonitoringSettings()
        let identities = entries(
            in: sections[.identities], like: "identities: {mesh: {certificate: tls.crt, key: tls.key}}",
            DeclaredIdentity.init)
        let secrets = entries(
            in: sections[.secrets], like: "secrets: {psp/live: {file: /run/secrets/psp}}", DeclaredSecret.init
        )
        let ruleReader = RuleReader(
            builder: builder,
            fileKind: .configuration(callers: callers?.names ?? [], credentials: credentials.names))
        let defaults = value(.defaults) { node throws(Problem) in
            try ruleReader.statements(in: node, for: nil)
        }
        builder.addDefaults(defaults ?? [])
        for hosts in [sections[.hosts]].compactMap(\.self) + included.hosts {
            builder.attempt { () throws(Problem) in try ruleReader.readHosts(hosts) }
        }
        let filesRead = readPinFiles(listedIn: sections[.pinFiles], with: selection)
        let rules = builder.table(logs: logs)
        warnOfKeyFiles()
        let configuration = Configuration(
            file: file, listeners: listeners, admin: admin, workers: workers, state: locations.state,
            keychain: locations.keychain, limits: limits, dns: dns ?? DNSSettings(),
            probeInterval: probeInterval, callers: callers ?? CallerTable(),
            kubernetes: callers?.hasServiceAccounts == true ? kubernetes ?? KubernetesSettings() : nil,
            credentials: credentials, monitoring: monitoring.adding(builder.reportAddresses),
            identities: identities, secrets: secrets, authority: authority, rules: rules,
            identityNames: Set((rules.identityUses + credentials.identityUses).map(\.name)),
            pinFiles: filesRead,
            isBlank: sections.values.allSatisfy(\.isNull),
            warnings: builder.warnings.distinct, sources: builder.reader.snapshot,
            candidates: builder.candidates, pinnedCertificates: builder.reader.pinnedCertificates)
        for error in configuration.errorsInRequestRules {
            builder.attempt { () throws(Problem) in throw error }
        }
        return configuration
    }

    /// The entries of a map that are right. An error is recorded for each of the others.
    private func entries<Entry>(
        in section: Node?, like example: String, _ read: (Node.Field) throws(Problem) -> Entry
    ) -> [Entry] {
        var fields: [Node.Field] = []
        var entries: [Entry] = []
        builder.attempt { () throws(Problem) in fields = try section?.fields(like: example) ?? [] }
        for field in fields { builder.attempt { () throws(Problem) in entries.append(try read(field)) } }
        return entries
    }

    private func warnOfKeyFiles() {
        for warning in builder.reader.passedOver {
            builder.warn(warning.message, at: warning.place, hint: warning.hint)
        }
        for file in builder.reader.filesWithPrivateKeys {
            builder.warn(
                "the file holds a private key, and only the public half is used", at: SourceLine(file: file),
                hint: "keep private keys out of the configuration: openssl pkey -in KEY -pubout")
        }
    }

    /// Without a list, it reads the folder `pins` beside the configuration, if there is one.
    private func readPinFiles(listedIn list: Node?, with selection: PinFileSelection) -> [FilePath] {
        var pinFiles = PinFiles(builder: builder, selection: selection)
        pinFiles.readCandidates()
        for item in list?.items ?? [] {
            builder.attempt { () throws(Problem) in try pinFiles.read(item.path(), namedAt: item.place) }
        }
        let standard = file.folder.resolving("pins")
        let hasList = list?.isNull == false
        if !hasList, builder.reader.item(at: standard) != .missing {
            builder.attempt { () throws(Problem) in try pinFiles.read(standard, namedAt: nil) }
        }
        return pinFiles.files
    }

    private func distinctListeners(_ node: Node) throws(Problem) -> [Listener] {
        var listeners: [Listener] = []
        for item in try node.nonEmptyItems("listeners", hint: "write `- proxy: 127.0.0.1:3128` under it") {
            let listener = try Listener(item, reader: builder.reader)
            try requireFree(listener.address, at: item.place, beside: listeners)
            listeners.append(listener)
        }
        return listeners
    }

    private func adminAddress(_ node: Node, beside listeners: [Listener]) throws(Problem) -> SocketAddress {
        let address = try node.listeningAddress()
        try requireFree(address, at: node.place, beside: listeners)
        return address
    }

    private func requireFree(_ address: SocketAddress, at place: SourceLine, beside listeners: [Listener])
        throws(Problem)
    {
        guard address.port != 0, listeners.contains(where: { $0.address == address }) else { return }
        throw Problem("another listener already has \(address)", at: place, hint: "choose another port")
    }

    private func requireLoopback(_ listeners: [Listener]) throws(Problem) {
        guard let open = listeners.first(where: { !$0.address.ip.isLoopback }) else { return }
        throw Problem(
            "\(open.address) is beyond loopback, and without `callers` anyone there could use the identities",
            at: open.place, hint: "add `callers`, like callers: {billing: {networks: [10.1.0.0/16]}}")
    }
}
