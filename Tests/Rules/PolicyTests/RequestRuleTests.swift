import Addresses
import Support
import TestSupport
import Testing

@testable import Policy

@Suite struct RequestRuleTests {
    private static let preamble = """
        callers: {billing: {networks: [10.1.0.0/16]}, reports: {networks: [10.2.0.0/16]}}
        credentials:
          live: {type: header, secret: psp/live}
          read: {type: header, secret: psp/read}
          key: {type: header, header: X-Key, secret: psp/key}

        """
    private static let entries = """
        [{paths: ["/v1/admin/**"], action: deny}, {paths: ["/v1/accounts/**"], credential: none},
         {callers: [reports], methods: [get], paths: ["/v1/charges", "/v1/charges/*", "/files/*.pdf", "/Café/"]},
         {callers: [billing]}]
        """

    private func yaml(_ rule: String) -> String { Self.preamble + "hosts: {a.test: {\(rule)}}" }

    /// The position of the entry that decides, `none` or `ambiguous`.
    private func decision(
        _ caller: String, _ method: String, _ path: String, fields: [(name: String, value: String)] = [],
        in rules: RequestRules
    ) -> String {
        let request = RequestSpellings(method: method, path: path, fields: fields)
        let decided = rules.decide(request, by: CallerName(caller))
        // The proxy reuses an entry's grant on the word of `soleEntry`, so the two must never disagree.
        if let position = rules.soleEntry(for: request, by: CallerName(caller)) {
            let entry: RequestEntry? = if case .entry(let entry) = decided { entry } else { nil }
            #expect(entry == rules.entries[position])
        }
        return switch decided {
        case .entry(let entry):
            rules.entries.firstIndex(of: entry).map(String.init) ?? "\(entry.effect.action)"
        case .noEntry: "none"
        case .ambiguous: "ambiguous"
        }
    }

    private func rules(_ entries: String = entries) throws -> RequestRules {
        try #require(try load(yaml("requests: \(entries)"))["a.test"].requests)
    }

    @Test(arguments: [
        "reports GET /v1/charges 2", "reports HEAD /v1/charges/ch_1 2", "reports POST /v1/charges none",
        "reports GET /v1/charges/ch_1/refunds none", "reports GET /v1/chargesx none",
        "reports GET /files/a.b.pdf 2",
        "reports GET /Caf%C3%A9/ 2", "reports GET /v1/charges/a%20b 2", "reports GET /v1/%63harges 2",
        "billing POST /v1/charges 3", "billing GET /v1/admin 0", "billing GET /v1/admin/keys 0",
        "billing GET /v1/administrator 3", "billing GET /v1/accounts/1 1", "billing OPTIONS * 3",
        "billing GET /v1/a//b;c/./d%2Fe 3", "stranger GET /v1/charges none",
    ])
    func theFirstEntryThatMatchesDecides(line: String) throws {
        let words = line.split(separator: " ").map(String.init)
        #expect(decision(words[0], words[1], words[2], in: try rules()) == words[3])
    }

    @Test(arguments: [
        "/v1%2Fadmin", "/v1/%2561dmin", "/v1/x/../admin", "/v1/x/%2e%2E/admin", "/v1//admin", "/v1\\admin",
        "/v1;a/admin", "/v1/admin;a", "/v1/x/..;/admin", "/v1/admin#x", "/v1/admin%00", "//x/v1/admin",
        "/V1/Admin",
        "/v1/admin.", "/v1/admin%20", "/v1%c0%afadmin", "/v1%u002fadmin", "/v1/admin/../charges",
        "/v1/ACCOUNTS/1",
    ])
    func aPathWithReadingsThatDifferIsRefused(path: String) throws {
        #expect(decision("billing", "GET", path, in: try rules()) == "ambiguous")
    }

    @Test(arguments: [
        ("X-HTTP-Method-Override", "post"), ("x_http_method", "GET, DELETE"),
        ("X-Original-URL", "/v1/admin?x"),
        ("X-Rewrite-URL", "https://a.test/v1/refunds"),
    ])
    func anOverrideIsJudgedToo(name: String, value: String) throws {
        #expect(
            decision("reports", "GET", "/v1/charges", fields: [(name, value)], in: try rules()) == "ambiguous"
        )
    }

    /// A server that decodes only the usual escapes, and overlooks no space, takes each for /v1/admin.
    @Test(arguments: [
        "/v1/a%c0%afb/..%2fadmin", "/v1/a%u002fb/..%2fadmin", "/v1/a%2%66b/..%2fadmin",
        "/v1/x/.%20/..%2f..%2fadmin", "/v1/a%00/..%2fadmin%23%2f..%2f..",
    ])
    func aServerMayTakeOneLibertyWithoutTheOthers(path: String) throws {
        #expect(decision("billing", "GET", path, in: try rules()) == "ambiguous")
    }

    @Test(arguments: [
        ("X-HTTP-Method-Override", "DELETE,\u{301}"), ("X-Original-URL", "/v1/admin?\u{301}"),
        ("X-Rewrite-URL", "https://a\u{600}/v1/admin"),
    ])
    func aCombiningCharacterHidesNoSeparatorInAnOverride(name: String, value: String) throws {
        let denying = try rules(
            "[{paths: ['/v1/admin/**'], action: deny}, {methods: [DELETE], action: deny}, {paths: any}]")
        #expect(decision("billing", "GET", "/v1/x", fields: [(name, value)], in: denying) == "ambiguous")
    }

    @Test func aTrialWithReportBlocksNoSpelling() throws {
        let trial = try rules("[{paths: ['/projects/*']}, {action: report}]")
        #expect(decision("billing", "GET", "/projects/1", in: trial) == "0")
        #expect(decision("billing", "GET", "/projects/g%2Fp", in: trial) == "1")
    }

    @Test(arguments: [("a.test", false), ("'*.test'", true)])
    func onlyItsOwnEntriesOpenATokenHost(pattern: String, isClosed: Bool) throws {
        let configuration = try load(
            """
            credentials: {bank: {type: oauth2, token_url: "https://a.test/token", client_id: acme, secret: bank/id}}
            hosts: {\(pattern): {requests: [{paths: ["/**"]}]}}
            """)
        let endpoint = try Endpoint(parsing: "a.test:443")
        #expect(
            configuration.credentials.closes(endpoint, to: .requests, under: try configuration["a.test"])
                == isClosed)
    }

    @Test func theIndexFindsWhatASearchInOrderWould() throws {
        var random = SeededGenerator(seed: 16)
        func path(from names: [String]) -> String {
            (0..<Int.random(in: 1...3, using: &random)).map { _ in
                "/" + names[.random(in: names.indices, using: &random)]
            }.joined()
        }
        for _ in 0..<40 {
            let patterns = (0..<12).map {
                path(from: ["a", "b", "*", "a*"]) + ($0.isMultiple(of: 4) ? "/**" : "")
            }
            let rules = try rules(
                "[" + patterns.map { "{paths: [\"\($0)\"]}" }.joined(separator: ",\n") + "]")
            for _ in 0..<25 {
                let asked = path(from: ["a", "b", "ab"])
                let expected = try patterns.firstIndex {
                    try PathPattern(parsing: $0).matches(URLPath(written: asked).segments, comparing: .exact)
                }
                #expect(decision("billing", "GET", asked, in: rules) == expected.map(String.init) ?? "none")
            }
        }
    }

    /// With only lower-case entries `soleEntry` takes a short cut, which `decision` holds to the full judgement.
    @Test func noSpellingSlipsThroughTheSearchForPlainPaths() throws {
        var random = SeededGenerator(seed: 22)
        let rules = try rules(
            "[{paths: ['/a/**', '/b/a'], action: deny}, {methods: [GET]}, {credential: none}]")
        let pieces = [
            "/", "/", "/", "a", "a", "b", "A", ".", "%20", "%61", "%41", "%2f", ";", "\\", "é", "\u{1}",
        ]
        var outcomes: Set<String> = []
        for _ in 0..<3000 {
            let path = (0..<Int.random(in: 1...5, using: &random)).map { _ in
                pieces[.random(in: pieces.indices, using: &random)]
            }
            for method in ["GET", "get"] {
                outcomes.insert(decision("billing", method, "/" + path.joined(), in: rules))
            }
        }
        #expect(outcomes == ["0", "1", "ambiguous"])
    }

    @Test func starsInOneSegmentMatchInOrderAndNeverOverlap() throws {
        let rules = try rules(#"[{paths: ["/ab*c*ba"]}]"#)
        #expect(decision("billing", "GET", "/abcba", in: rules) == "0")
        #expect(decision("billing", "GET", "/ab-c-c-ba", in: rules) == "0")
        #expect(decision("billing", "GET", "/aba", in: rules) == "none")
        #expect(decision("billing", "GET", "/abba", in: rules) == "none")
    }

    @Test func aCallerThatAMapLeavesOutGetsNoCredential() throws {
        let choice = try load(yaml("credential: {billing: [live, key]}"))["a.test"][RuleKeys.credential]
        #expect(choice.names(for: CallerName("billing")) == ["live", "key"])
        #expect(choice.names(for: CallerName("reports")).isEmpty)
        #expect(choice.names(for: nil).isEmpty)
    }

    @Test(arguments: [
        ("requests: [{paths: [v1]}]", "does not begin with a slash"),
        ("requests: [{paths: ['/a?b']}]", "has a query"),
        ("requests: [{paths: ['/**/a']}]", "last segment"),
        ("requests: [{paths: [/a/../b]}]", "different ways"),
        ("requests: [{callers: [biling]}]", "did you mean"), ("requests: [{method: GET}]", "did you mean"),
        ("requests: [{paths: ['/a/{id}']}]", "placeholder"), ("requests: []", "entries"),
        ("requests: [{action: deny, credential: live}]", "no use"),
        ("requests: [{}], mode: passthrough", "requests: any"),
        ("requests: [{}], protocol: bytes", "requests: any"),
        ("headers: {Host: b.test}", "frames or routes"), ("headers: {X-Original-URL: /}", "frames or routes"),
        ("headers: {A: \"x\\r\\nB: y\"}", "printable"),
        ("credential: [live, read]", "both set Authorization"),
    ])
    func aMistakeIsNamed(rule: String, words: String) { expectError(outcome(yaml(rule)), words) }

    @Test func aTunnelListenerMaySkipNoRequestsAndWarnsOfACredential() throws {
        let listener = "listen: [{tunnel: 127.0.0.1:1, to: a.test:443}]\n"
        expectError(outcome(listener + yaml("requests: [{}]")), "would skip")
        let advice = try load(listener + yaml("credential: live")).advice(at: .now)
        #expect(advice.contains { $0.message.contains("gets no credential") })
    }

    @Test(arguments: [
        ("requests: [{paths: ['/a/**']}, {methods: [GET], paths: ['/a/*/b']}]", true),
        ("requests: [{methods: [GET]}, {methods: [HEAD]}]", true),
        ("callers: [billing], requests: [{callers: [reports]}, {}]", true),
        ("requests: [{callers: [billing]}, {callers: [reports]}, {paths: [/a], action: deny}]", true),
        ("requests: [{methods: [GET]}, {methods: [PUT]}, {methods: [GET, PUT]}]", true),
        ("requests: [{paths: [/a]}, {paths: [/b]}, {paths: [/a, /b]}]", true),
        ("requests: [{paths: [/a]}, {paths: [/b]}, {paths: [/a, /c]}]", false),
        ("requests: [{paths: ['/a/*']}, {paths: ['/a/**']}]", false),
        ("requests: [{callers: [billing]}, {paths: [/a]}]", false),
    ])
    func anEntryThatCanNeverMatchIsPointedOut(rule: String, isPointedOut: Bool) throws {
        #expect(
            try load(yaml(rule)).advice(at: .now).contains { $0.message.contains("never match") }
                == isPointedOut)
    }

    @Test func aHeldReloadTakesRequestsAwayAndGrantsNone() throws {
        let inForce = try load(yaml("requests: [{paths: [/a, /b]}]"))
        let held = try load(yaml("requests: [{paths: [/b, /c]}]"))
        let rules = try #require(try inForce.restricted(by: held)["a.test"].requests)
        #expect(
            ["/a", "/b", "/c"].map { decision("billing", "GET", $0, in: rules) } == ["none", "0", "none"])
    }
}
