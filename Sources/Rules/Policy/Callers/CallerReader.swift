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
            if let pattern = caller.certificate, pattern.hasLiteralStar {
                builder.warn(
                    "the `*` in \(pattern.description.quoted) matches only a `*`", at: caller.place,
                    hint: "a wildcard is the whole last segment of a SPIFFE ID, as in spiffe://corp/payouts/*"
                )
            }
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

    /// A token is taken only under TLS, since whoever saw it could use it.
    func requireTokenListener(among listeners: [Listener]) throws(Problem) {
        guard let caller = all.first(where: { $0.serviceAccount != nil }),
            listeners.allSatisfy({ $0.tls == nil })
        else { return }
        throw Problem(
            "the caller \(caller.name.text.quoted) is known by a token, but no listener has `tls` to carry one",
            at: caller.place, hint: "give a proxy listener `tls: {names: [pingate.pingate.svc]}`")
    }
}

extension Caller {
    private enum Key: String, CaseIterable {
        case networks, password, certificate
        case serviceAccount = "service_account"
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
            case .password:
                let items = value.items.isEmpty ? [value] : value.items
                passwords = try items.map { item throws(Problem) in try item.keychainItem() }.distinct
            case .certificate:
                certificate = try value.parsed(
                    "a SPIFFE URI or a DNS name", by: CertificatePattern.init(parsing:))
            case .serviceAccount:
                serviceAccount = try value.parsed("NAMESPACE/NAME", by: ServiceAccount.init(parsing:))
            case .connectionLimit: connectionLimit = try value.integer(in: 1...10_000_000)
            case .rateLimit: rateLimit = try value.integer(in: 1...10_000_000)
            }
        }
        guard !networks.isEmpty || !passwords.isEmpty || certificate != nil || serviceAccount != nil else {
            throw Problem(
                "nothing says how to recognise the caller \(text.quoted)", at: place,
                hint:
                    "give it `networks`, like [10.1.0.0/16], a `password`, a `certificate` or a `service_account`"
            )
        }
        if !passwords.isEmpty, serviceAccount != nil {
            throw Problem(
                "the caller \(text.quoted) cannot send both a password and a token", at: place,
                hint: "keep one of `password` and `service_account`, or make two callers")
        }
        if !passwords.isEmpty, text.contains(":") {
            throw Problem(
                "a user name cannot have a colon", at: place, hint: "rename the caller \(text.quoted)")
        }
    }
}
