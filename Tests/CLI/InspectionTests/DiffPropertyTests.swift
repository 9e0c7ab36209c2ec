import Addresses
import HTTP
import Inspection
import PKI
import Policy
import Support
import TestSupport
import Testing

/// `diff` against `explain`, over random pairs of configurations.
struct DiffPropertyTests {
    /// A configuration as the values of its rule keys, by pattern. The empty pattern stands for `defaults`.
    private struct Draft {
        var rules: [String: [String: String]] = [:]
        var callers = ["a", "b"]
        var tokenHost = "auth.test"
        var signature = DiffPropertyTests.signatures[0]

        var yaml: String {
            func rule(_ pattern: String) -> String {
                let fields = (rules[pattern] ?? [:]).sorted { $0.key < $1.key }.map { "\($0): \($1)" }
                return "{\(fields.joined(separator: ", "))}"
            }
            let hosts = rules.keys.filter { !$0.isEmpty }.sorted().map { "  \"\($0)\": \(rule($0))" }
            let known = callers.enumerated().map { "\($1): {networks: 10.\($0).0.0/16}" }
            return """
                callers: {\(known.joined(separator: ", "))}
                credentials:
                  one: {type: header, secret: s/one}
                  two: {type: oauth2, client_id: c, secret: s/two, token_url: "https://\(tokenHost)/token"}
                  seal: {type: signature, \(signature)}
                transparency_logs: logs.json
                defaults: \(rule(""))
                hosts:
                \(hosts.joined(separator: "\n"))
                """
        }
    }

    /// One question for `explain`.
    private struct Question {
        let endpoint: Endpoint
        let caller: CallerName
        let method: String
        let path: String
    }

    private static let patterns = [
        "", "x.test", "x.test:80", "a.x.test", "*.x.test", "**.x.test", "**.x.test:8443", "10.0.0.0/8",
        "10.1.1.1",
    ]
    private static let hosts = [
        "x.test", "a.x.test", "b.x.test", "c.b.x.test", "auth.test", "10.1.1.1", "10.2.2.2",
    ]
    private static let pins = (1...3).map { Pin(subjectPublicKeyInfo: [$0]).description }
    private static let signatures = [
        "scheme: rfc9421, identity: p, key_id: K", "scheme: rfc9421, identity: q, key_id: K",
        "scheme: berlin-group, identity: p",
    ]
    /// Values for each key of a rule, no two of which mean the same.
    private static let values: [Setting: [String]] = [
        .action: ["allow", "report", "deny"], .ports: ["any", "[443]", "[443, 8443]", "[80]"],
        .callers: ["any", "[a]", "[b]", "[a, b]"], .identity: ["none", "p", "q", "{a: p}", "{a: q, b: p}"],
        .credential: ["none", "one", "two", "seal", "[one, seal]", "{b: one}"],
        .headers: ["none", "{X-A: a}", "{X-A: b}"], .requests: ["any", "[{methods: GET}]"],
        .traceparent: ["pass", "remove", "replace"],
        .anchors: ["first.pem", "second.pem", "[first.pem, second.pem]"],
        .pins: [
            "none", "{ca: \(pins[0])}", "{ca: [\(pins[0]), \(pins[1])]}",
            "{leaf: \(pins[2]), enforce: false}",
        ],
        .minTLS: ["'1.0'", "'1.2'", "'1.3'"], .maxTLS: ["'1.2'", "'1.3'"],
        .extraCurves: ["[]", "[brainpoolP256r1]"], .revocation: ["off", "soft", "hard"],
        .crls: ["[]", "[first.crl]"], .intermediates: ["[]", "first.pem", "second.pem"],
        .serverName: ["none", "y.test"], .mode: ["intercept", "passthrough"],
        .protocol: ["http", "bytes", "postgres", "smtp"], .alpn: ["[]", "[mqtt, amqp]", "[amqp, mqtt]"],
        .via: ["none", "'http://192.0.2.9:3128'"],
        .connectTo: ["none", "p.test:443", "[p.test:443, s.test:443]", "[s.test:443, p.test:443]"],
        .sourceAddress: ["none", "192.0.2.7", "192.0.2.8"],
        .privateAddresses: ["true", "false", "10.0.0.0/8"],
        .connectTimeout: durations, .handshakeTimeout: durations, .responseTimeout: durations,
        .streamTimeout: durations, .maxConnections: counts, .maxRequestsPerSecond: counts,
        .maxWait: ["0s", "2s"], .maxWaiting: ["1", "2"],
        .secureRenegotiation: flags, .forwardSecrecy: flags, .cleartext: flags, .closeNotify: flags,
        .transparency: flags, .weakCertificates: flags, .renegotiation: flags, .fetchIntermediates: flags,
        .commonName: flags, .strict: flags, .lifetimeLimits: flags, .upgrade: flags, .http2: flags,
        .postQuantum: PostQuantum.isAvailable ? flags : ["false"],
    ]
    private static let durations = ["none", "2s", "3s"]
    private static let counts = ["none", "5", "50"]
    private static let flags = ["true", "false"]
    private static let entryParts = [
        ["callers: [a]", "callers: [b]"], ["methods: [GET]", "methods: [GET, POST]"],
        ["paths: [/v1/**]", "paths: [/v1/*/c]", "paths: [/v1/b/*]", "paths: [/v1/b/c, /v2]"],
        ["action: deny", "action: report", "credential: one"],
    ]

    private let scratch: Scratch

    init() throws {
        scratch = try Scratch()
        for name in ["first.pem", "second.pem"] { try scratch.write(name, Issued.root(name).certificate.pem) }
        let log = try Issued.root("Log")
        let key = try #require(log.certificate.publicKey).der.base64
        try scratch.write(
            "logs.json", #"{"operators": [{"name": "A", "logs": [{"key": "\#(key)", "state": {}}]}]}"#)
    }

    @Test(arguments: Setting.allCases)
    func everyChangeOfEveryKeyIsReported(setting: Setting) throws {
        let values = try #require(Self.values[setting], "add values for `\(setting)`")
        if setting == .crls {
            try scratch.write("first.crl", bytes: OpenSSLAuthority.root().revocationList())
        }
        let versions = try values.map { value in
            var rule = [setting.rawValue: value]
            if setting == .alpn { rule["protocol"] = "bytes" }
            return try load(Draft(rules: ["": ["anchors": "first.pem"], "x.test": rule]).yaml)
        }
        for old in versions.indices {
            for new in versions.indices {
                let keys = try ConfigurationDiff(from: versions[old], to: versions[new]).changes.map(\.key)
                #expect(keys.contains(setting.rawValue) == (old != new), "\(values[old]) to \(values[new])")
            }
        }
    }

    @Test(arguments: UInt64(1)...3)
    func aChangeIsReportedWheneverExplainWouldDiffer(seed: UInt64) throws {
        try scratch.write("first.crl", bytes: OpenSSLAuthority.root().revocationList())
        var random = SeededGenerator(seed: seed)
        var differing = 0
        var opened = 0
        for _ in 0..<60 {
            var draft = Draft(rules: ["": ["anchors": "first.pem"]])
            for _ in 0..<Int.random(in: 0...10, using: &random) { try mutateValidly(&draft, using: &random) }
            let old = try load(draft.yaml)
            let oldText = draft.yaml
            try mutateValidly(&draft, using: &random)
            let new = try load("# Every line has moved.\n" + draft.yaml)
            let changes = try ConfigurationDiff(from: old, to: new).changes
            let about: Comment = "from\n\(oldText)\nto\n\(draft.yaml)\ngave \(changes.map(\.text))"

            let answers = try (0..<60).map { _ in
                let question = try Self.question(using: &random)
                return [old, new].map { Self.answer(question, under: $0) }
            }
            if answers.contains(where: { $0[0].whole != $0[1].whole }) {
                differing += 1
                #expect(!changes.isEmpty, about)
            }
            if answers.contains(where: { !$0[0].passes && $0[1].passes }) {
                opened += 1
                #expect(changes.first?.effect == .loosens, about)
            }
            if oldText == draft.yaml { #expect(changes.isEmpty, about) }
        }
        #expect(differing > 20)
        #expect(opened > 0)
    }

    private func load(_ yaml: String) throws -> Configuration {
        try Configuration.load(scratch.write("pingate.yaml", yaml))
    }

    /// Some keys exclude each other, or are for one host only. A change that does not load is drawn again.
    private func mutateValidly(_ draft: inout Draft, using random: inout SeededGenerator) throws {
        var next = draft
        repeat {
            next = draft
            try Self.mutate(&next, using: &random)
        } while (try? load(next.yaml)) == nil
        draft = next
    }

    private static func mutate(_ draft: inout Draft, using random: inout SeededGenerator) throws {
        let pattern = try #require(patterns.randomElement(using: &random))
        switch Int.random(in: 0..<15, using: &random) {
        case 0: draft.callers = draft.callers.count == 2 ? ["a", "b", "c"] : ["a", "b"]
        case 1: draft.tokenHost = draft.tokenHost == "auth.test" ? "b.x.test" : "auth.test"
        case 2: draft.rules[pattern] = pattern.isEmpty ? ["anchors": "first.pem"] : nil
        case 3, 4:
            let entries = (0..<Int.random(in: 1...3, using: &random)).map { _ in
                let parts = entryParts.compactMap {
                    Bool.random(using: &random) ? $0.randomElement(using: &random) : nil
                }
                return "{\(parts.joined(separator: ", "))}"
            }
            draft.rules[pattern, default: [:]]["requests"] = "[\(entries.joined(separator: ", "))]"
        case 5: draft.signature = try #require(signatures.randomElement(using: &random))
        case let draw:
            // The keys that decide who gets what come up more often than the rest.
            let choices = draw < 10 ? [.action, .action, .ports, .callers, .credential] : Setting.allCases
            let key = try #require(choices.randomElement(using: &random))
            draft.rules[pattern, default: [:]][key.rawValue] = values[key]?.randomElement(using: &random)
        }
    }

    private static func question(using random: inout SeededGenerator) throws -> Question {
        func pick<Item>(_ items: [Item]) -> Item { items[Int.random(in: items.indices, using: &random)] }
        return Question(
            endpoint: Endpoint(host: try HostName(parsing: pick(hosts)), port: pick([443, 443, 8443, 80])),
            caller: CallerName(pick(["a", "b", "c"])), method: pick(["GET", "POST", "PUT"]),
            path: pick(["/", "/v1", "/v1/b/c", "/v1/b/d", "/v1/a/c", "/v2"]))
    }

    /// All that `explain --json` says, but for the lines that it comes from; and whether a request over TLS passes.
    private static func answer(_ question: Question, under configuration: Configuration) -> (
        whole: String, passes: Bool
    ) {
        let isPlain = question.endpoint.port == 80
        let json = Explanation(
            of: question.endpoint, scheme: isPlain ? .http : .https, caller: question.caller,
            request: RequestSpellings(method: question.method, path: question.path), under: configuration
        ).json
        let verdict = json.members.first { $0.name == "verdict" }?.value.text
        return (withoutPlaces(json).text, !isPlain && ["\"allowed\"", "\"reported\""].contains(verdict))
    }

    private static func withoutPlaces(_ json: JSON) -> JSON {
        switch json {
        case .array(let items): .array(items.map(withoutPlaces))
        case .object(let members):
            .object(
                members.filter { !["rule", "sources", "entry", "place"].contains($0.name) }
                    .map { ($0.name, withoutPlaces($0.value)) })
        default: json
        }
    }
}
