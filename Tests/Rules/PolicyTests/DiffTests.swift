import PKI
import Support
import TestSupport
import Testing

@testable import Policy

struct DiffTests {
    private static let people = """
        callers: {billing: {networks: 10.1.0.0/16}, reports: {networks: 10.2.0.0/16}}
        credentials: {psp: {type: header, secret: psp/live}}
        defaults: {action: deny}

        """

    private static let tokenCaller = "listen: [{proxy: 1, tls: true}]\ncallers: {a: {service_account: a/b}}\n"

    /// For each top-level key, two configurations that differ only in it.
    private static let samples: [String: (old: String, new: String)] = [
        "include": ("", "include: team.yaml"), "pin_files": ("", "pin_files: more.yaml"),
        "listen": ("", "listen: [{proxy: 127.0.0.1:1}]"), "admin": ("", "admin: 127.0.0.1:2"),
        "workers": ("workers: 1", "workers: 2"), "state": ("", "state: other"),
        "keychain": ("", "keychain: {key_file: other.key}"), "limits": ("", "limits.connect_timeout: 1s"),
        "dns": ("dns: {hosts_file: first}", "dns: {hosts_file: second}"),
        "callers": ("callers: {a: {networks: 10.0.0.0/8}}", "callers: {a: {networks: 10.0.0.0/7}}"),
        "defaults": ("", "defaults: {http2: false}"), "hosts": ("", "hosts: {a.test: {strict: true}}"),
        "probe_interval": ("", "probe_interval: off"),
        "database": ("", "database: {url: 'postgres://db.test/a'}"),
        "credentials": (
            "credentials: {a: {type: basic, secret: a/b}}", "credentials: {a: {type: basic, secret: a/c}}"
        ),
        "identities": ("", "identities: {a: {certificate: a.crt, key: a.key}}"),
        "secrets": ("secrets: {a/b: {file: first}}", "secrets: {a/b: {file: second}}"),
        "ca": ("", "ca: {certificate: ca.crt, key: ca.key}"),
        "kubernetes": (
            tokenCaller + "kubernetes: {audience: one}", tokenCaller + "kubernetes: {audience: two}"
        ),
        "monitoring": ("", "monitoring: {file: out.jsonl}"),
        "transparency_logs": ("", "transparency_logs: logs.json"),
    ]

    private func diff(_ old: String, _ new: String, files: [String: String] = [:]) throws -> ConfigurationDiff
    {
        try ConfigurationDiff(from: load(old, files: files), to: load(new, files: files))
    }

    private func sentences(_ old: String, _ new: String) throws -> [String] {
        try diff(Self.people + old, Self.people + new).changes.map { "\($0.effect): \($0.text)" }
    }

    @Test(arguments: ConfigurationReader.Key.allCases.map(\.rawValue))
    func noTopLevelKeyIsMissed(key: String) throws {
        let sample = try #require(Self.samples[key], "add a sample for `\(key)`, and see that it reads well")
        let logKey = try #require(Issued.root("Log").certificate.publicKey).der.base64
        let files = [
            "team.yaml": "hosts: {a.test: {action: deny}}", "more.yaml": "hosts: {a.test: {pins: \(pin(1))}}",
            "first": "10.0.0.1 a.test", "second": "10.0.0.2 a.test",
            "logs.json": #"{"operators": [{"name": "A", "logs": [{"key": "\#(logKey)", "state": {}}]}]}"#,
        ]
        #expect(try !diff(sample.old, sample.new, files: files).changes.isEmpty)
        #expect(try !diff(sample.new, sample.old, files: files).changes.isEmpty)
        #expect(try diff(sample.new, "# Moved down.\n" + sample.new, files: files).changes.isEmpty)
    }

    @Test func saysWhoGainsAndLosesWithLooseningFirst() throws {
        let rule = "action: allow, identity: payments, credential: psp"
        #expect(
            try sentences(
                "hosts: {old.test: {action: allow, pins: \(pin(1))}, a.test: {\(rule), callers: billing}}",
                "hosts: {a.test: {\(rule), callers: any}}") == [
                    "loosens: reports gains a.test",
                    "loosens: reports gains the identity payments for a.test",
                    "loosens: reports gains the credential psp for a.test",
                    "tightens: billing and reports lose old.test",
                ])
    }

    @Test func requestsAreComparedByWhatTheyAllow() throws {
        func rule(_ entries: String) -> String { "hosts: {a.test: {action: allow, requests: [\(entries)]}}" }
        let reading = "{methods: GET, paths: /v1/**}"
        #expect(
            try sentences(
                rule(reading), rule(reading + ", {callers: billing, methods: POST, paths: /v1/refunds}"))
                == ["loosens: billing gains POST /v1/refunds at a.test"])
        // Only the paths that both patterns match are affected by their order.
        let denial = "{paths: /v1/*/keys, action: deny}"
        let opening = "{paths: /v1/public/*}"
        #expect(
            try sentences(rule("\(denial), \(opening)"), rule("\(opening), \(denial)"))
                == ["loosens: billing and reports gain every method on /v1/public/keys at a.test"])
    }

    @Test(arguments: [
        ("transport.min_tls: '1.0'", "loosens: **.a.test: transport.min_tls changes from 1.2 to 1.0"),
        ("revocation: hard", "tightens: **.a.test: revocation changes from stapled to hard"),
        ("private: 10.0.0.0/8", "loosens: **.a.test: private changes from false to [10.0.0.0/8]"),
        ("ports: 443", "tightens: **.a.test: ports changes from any to [443]"),
        ("http2: false", "alters: **.a.test: http2 changes from true to false"),
    ])
    func aSettingIsNamedOnceWithItsDirection(setting: String, sentence: String) throws {
        func hosts(_ more: String) -> String {
            "hosts: {'**.a.test': {action: allow, \(more)}, b.a.test: {strict: true}}"
        }
        #expect(try sentences(hosts(""), hosts(setting)) == [sentence])
    }

    @Test func aWeakerDefaultLoosensEvenUnderDefaultDeny() throws {
        let hosts = "hosts: {a.test: {action: allow}}\n"
        let changes = try diff(
            hosts + "defaults: {action: deny}", hosts + "defaults: {action: deny, revocation: off}"
        ).changes
        #expect(changes.map(\.effect) == [.loosens])
        #expect(changes.map(\.text) == ["every host, by default: revocation changes from stapled to off"])
    }

    @Test func saysWhetherItNeedsASignalOrARestart() throws {
        let pinned = "hosts: {a.test: {pins: {ca: [\(pin(1)), \(pin(2))]}}}"
        let rotated = try diff(pinned, "hosts: {a.test: {pins: {ca: [\(pin(3)), \(pin(2))]}}}")
        #expect(rotated.changes.map(\.effect) == [.loosens, .tightens])
        #expect(rotated.unpinned.isEmpty)
        #expect(rotated.keysNeedingRestart.isEmpty)
        #expect(try diff(pinned, "hosts: {}").unpinned.count == 1)
        #expect(try diff(pinned, pinned + "\nworkers: 3").keysNeedingRestart == ["workers"])
    }

    /// Uses every section that holds or moves a key.
    private static let keyed = """
        callers: {billing: {networks: 10.1.0.0/16}}
        keychain: {agent_socket: agent.sock}
        credentials:
          seal: {type: signature, scheme: rfc9421, identity: qseal, key_id: K1, components: ["@method", date]}
          psp: {type: header, header: X-Key, secret: psp/read, redact: true}
          bank: {type: oauth2, client_id: acme, secret: bank/client, token_url: "https://auth.test/token"}
        identities:
          mesh: {certificate: tls.crt, key: tls.key}
          qwac: {renew: {command: [./renew]}}
        secrets: {psp/read: {file: read.txt}}
        monitoring: {traces: "https://otel.test", trace_percent: 10}
        defaults: {action: deny}
        hosts: {a.test: {action: allow, credential: [seal, psp]}}
        """

    @Test(arguments: [
        (
            "qseal", "other",
            "loosens: billing gains the identity other for a.test, through the credential seal"
        ),
        (
            "secret: psp/read", "secret: psp/live",
            "loosens: billing gains the secret psp/live for a.test, through the credential psp"
        ),
        ("K1", "K2", "alters: credentials.seal.key_id changes from K1 to K2"),
        (", date]", "]", "alters: credentials.seal.components changes from [@method, date] to @method"),
        (", redact: true", "", "loosens: credentials.psp.redact is removed; it was true"),
        (
            "auth.test", "other.test",
            "loosens: credentials.bank.token_url changes from https://auth.test/token to https://other.test/token"
        ),
        ("tls.key", "b.key", "alters: identities.mesh.key changes from tls.key to b.key"),
        ("./renew", "./other", "loosens: identities.qwac.renew.command changes from ./renew to ./other"),
        ("read.txt", "b.txt", "alters: secrets.psp/read.file changes from read.txt to b.txt"),
        (
            "otel.test", "b.test",
            "alters: monitoring.traces changes from https://otel.test/… to https://b.test/…"
        ),
        ("percent: 10", "percent: 20", "alters: monitoring.trace_percent changes from 10 to 20"),
    ])
    func aChangeToAKeyIsPutFirstIfItLoosens(old: String, new: String, sentence: String) throws {
        let first = try #require(diff(Self.keyed, Self.keyed.replacing(old, with: new)).changes.first)
        #expect("\(first.effect): \(first.text)" == sentence)
    }

    @Test(arguments: [
        ("qseal", "other", ["the identity other"]), (", date]", "]", ["the identity qseal"]),
        ("bank/client", "bank/next", ["the secret bank/next"]), ("mesh", "next", ["the identity next"]),
        ("action: allow", "action: allow, identity: qseal", ["the identity qseal"]),
        ("[seal, psp]", "psp", []), ("tls.key", "b.key", []),
    ])
    func anAgentThatRunsByItselfMustReloadForEachNewUse(old: String, new: String, items: [String]) throws {
        let edited = Self.keyed.replacing(old, with: new)
        #expect(try diff(Self.keyed, edited).itemsNeedingAgentReload == items)
        let supervised = [Self.keyed, edited].map { $0.replacing("keychain:", with: "#") }
        #expect(try diff(supervised[0], supervised[1]).itemsNeedingAgentReload == [])
    }

    @Test func layoutOrderAndSpeltOutDefaultsAreNoChange() throws {
        let old = """
            callers: {a: {networks: [10.1.0.0/16, 10.2.0.0/16]}}
            hosts: {a.test: {pins: [\(pin(1)), \(pin(2))], headers: {A: a, B: b}, requests: [{methods: GET}]}}
            """
        let new = "include: team.yaml\nprobe_interval: 60m\ndefaults: {revocation: stapled}"
        let team = """
            hosts: {A.test: {pins: {any: [\(pin(2)), \(pin(1))]}, headers: {B: b, A: a}, requests: [{methods: [get]}]}}
            callers: {a: {networks: [10.2.0.0/16, 10.1.0.0/16]}}
            """
        #expect(try diff(old, new, files: ["team.yaml": team]).changes == [])
    }

    @Test func aFileThatChangesUnderItsNameIsNoticed() throws {
        let yaml = "dns: {hosts_file: hosts}\nhosts: {a.test: {anchors: root.pem}}"
        let versions = try ["Old", "New"].map { name in
            try load(yaml, files: ["hosts": "# \(name)", "root.pem": Issued.root(name).certificate.pem])
        }
        let changes = try ConfigurationDiff(from: versions[0], to: versions[1]).changes
        #expect(changes.map(\.key) == ["anchors", "dns", "anchors"])
        #expect(changes.first?.text.hasPrefix("a.test: its anchors gain \"CN=New\"") == true)
    }

    @Test func aReceiversSecretURLIsNotRepeated() throws {
        let changes = try diff(
            "monitoring: {webhook: 'https://chat.test/hooks/first'}",
            "monitoring: {webhook: 'https://chat.test/hooks/second'}"
        ).changes
        #expect(changes.count == 1)
        #expect(!changes.contains { $0.text.contains("hooks") })
    }
}
