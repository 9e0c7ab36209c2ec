import FoundationEssentials
import PKI
import Support

@testable import Policy

let seedPins = ["one", "two"].map { Pin(subjectPublicKeyInfo: $0.latin1).digest.base64 }

extension Harness {
    /// Pins for a.test in each format that is text.
    static let textPinFiles = [native, android, infoPlist, savedHeader].map(\.latin1)

    static let configuration = Harness(name: "configuration", seeds: [rules.latin1, credentials.latin1]) {
        loads(["pingate.yaml": Data($0)])
    }

    static let pinFiles = Harness(
        name: "pin-files", seeds: textPinFiles + [binaryPlist]
    ) { loads(["pingate.yaml": Data("pin_files: [input]".utf8), "input": Data($0)]) }
}

private func loads(_ files: [String: Data]) -> Bool { loaded(files) != nil }

/// From memory, so that no path in an input reaches the disk.
func loaded(_ files: [String: Data]) -> Configuration? {
    let sources = SourceSnapshot(items: files.mapValues { .file($0, heldPrivateKey: false) })
    return try? Configuration.load("pingate.yaml", from: sources)
}

private let rules = """
    listen: [{proxy: "[::1]:3128", tls: true, proxy_protocol: [10.0.0.0/8]}, {tunnel: "127.0.0.1:1", to: "a.test:2"}]
    limits: {connections: 9, idle_timeout: 5m}
    callers: {b: {networks: [10.1.0.0/16], max_requests_per_second: 5}}
    defaults: {action: deny, via: {url: "http://p.test:80", user: u, password: p/q}}
    hosts:
      "**.a.test": &a {action: allow, ports: [443], callers: [b], identity: {b: i}, transport: {min_tls: 1.3}}
      b.test:8443: *a
      10.0.0.0/8: {mode: passthrough, private: true, pins: {leaf: [sha256/\(seedPins[0])], expires: 2090-01-02}}
    """

private let credentials = """
    credentials:
      k: {type: header, header: X-Key, prefix: "a ", secret: a/b, redact: true}
      o: {type: oauth2, token_url: "https://t.test/token", client_id: c, secret: a/c, scopes: [s]}
      l: {type: oauth2, issuer: "https://i.test", client_id: c, grant: device_code, max_login_age: 30d}
    hosts: {a.test: {credential: k}, b.test: {credential: o, connect_to: "127.0.0.1:1"}}
    """

private let native = """
    hosts:
      "*.a.test": {pins: {ca: [sha256/\(seedPins[0]), sha256/\(seedPins[1])], enforce: false, expires: 2090-01-02}}
    """

private let android = """
    <network-security-config><base-config cleartextTrafficPermitted="false"/>
    <domain-config><domain includeSubdomains="true">a.test</domain>
    <pin-set expiration="2090-01-02"><pin digest="SHA-256">\(seedPins[0])</pin></pin-set>
    <domain-config><domain>b.test</domain><trust-anchors><certificates src="system"/></trust-anchors></domain-config>
    </domain-config></network-security-config>
    """

private let infoPlist = """
    <plist version="1.0"><dict><key>NSAppTransportSecurity</key><dict>
    <key>NSExceptionDomains</key><dict><key>a.test</key><dict>
    <key>NSExceptionMinimumTLSVersion</key><string>TLSv1.3</string></dict></dict>
    <key>NSPinnedDomains</key><dict><key>a.test</key><dict><key>NSIncludesSubdomains</key><true/>
    <key>NSPinnedCAIdentities</key><array><dict><key>SPKI-SHA256-BASE64</key><string>\(seedPins[0])</string></dict></array>
    </dict></dict></dict></dict></plist>
    """

private let savedHeader = """
    Host: a.test
    Public-Key-Pins: max-age=600; pin-sha256="\(seedPins[0])"; pin-sha256="\(seedPins[1])"; includeSubDomains
    """

private var binaryPlist: [UInt8] {
    let encoder = PropertyListEncoder()
    encoder.outputFormat = .binary
    return Array(
        (try? encoder.encode(["TSKPinnedDomains": ["a.test": ["TSKPublicKeyHashes": seedPins]]])) ?? Data())
}
