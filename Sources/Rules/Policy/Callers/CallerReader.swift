import Addresses
import Support

extension CallerTable {
    /// Reads the `callers` section.
    init(_ section: Node, builder: RuleBuilder) throws(Problem) {
        self.init()
        let fields = try section.fields(like: "callers: {batch: {networks: [10.1.0.0/16]}}")
        guard !fields.isEmpty else {
            throw Problem(
                "`callers` names no caller", at: section.place,
                hint: "name one, or remove the key to admit anyone on this machine")
        }
        for field in fields {
            // A caller with an error is still added, so that the rules which name it cause no more errors.
            var caller = Caller(name: CallerName(field.key), place: field.place)
            builder.attempt { () throws(Problem) in try caller.read(field.value) }
            builder.attempt { () throws(Problem) in try add(caller) }
        }
    }

    /// A caller that is known by a certificate could never connect unless some listener asks for one.
    func requireCertificateListener(among listeners: [Listener]) throws(Problem) {
        guard let certified = all.first(where: { $0.certificate != nil }),
            !listeners.contains(where: { $0.tls?.clientAnchors.isEmpty == false })
        else { return }
        throw Problem(
            "the caller \(certified.name.text.quoted) is known by a certificate, but no listener asks for one",
            at: certified.place,
            hint: "give a proxy listener `tls: {client_anchors: [FILE]}`")
    }
}

extension Caller {
    private enum Key: String, CaseIterable {
        case networks, password, certificate
        case connectionLimit = "max_connections"
        case rateLimit = "max_requests_per_second"
    }

    fileprivate mutating func read(_ node: Node) throws(Problem) {
        let text = name.text
        guard (1...128).contains(text.utf8.count), text.printable == text, text.lowercased() != "any" else {
            throw Problem(
                "\(text.quoted) cannot be a caller's name", at: place,
                hint: "use up to 128 visible characters, other than the word `any`")
        }
        for field in try node.fields(like: "{networks: [10.1.0.0/16]}") {
            let value = field.value
            switch try field.name(among: Key.self, in: "a caller") {
            case .networks:
                networks = try value.networks("networks", hint: "write it like [10.1.0.0/16]")
            case .password: password = try value.keychainItem()
            case .certificate:
                certificate = try value.parsed("a SPIFFE URI or a DNS name") { text throws(Problem) in
                    text.contains("://") ? text : try HostName(parsing: text).text
                }
            case .connectionLimit: connectionLimit = try value.integer(in: 1...10_000_000)
            case .rateLimit: rateLimit = try value.integer(in: 1...10_000_000)
            }
        }
        guard !networks.isEmpty || password != nil || certificate != nil else {
            throw Problem(
                "nothing says how to recognise the caller \(text.quoted)", at: place,
                hint: "give it `networks`, like [10.1.0.0/16], a `password` or a `certificate`")
        }
        if password != nil, text.contains(":") {
            throw Problem(
                "a user name cannot have a colon", at: place, hint: "rename the caller \(text.quoted)")
        }
    }
}
