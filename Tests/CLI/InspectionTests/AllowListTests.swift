import Addresses
import Inspection
import Policy
import Support
import Telemetry
import TestSupport
import Testing

/// What `rules learn` makes of the usage record.
struct AllowListTests {
    private static let callers = "callers: {a: {networks: 10.1.0.0/16}, b: {networks: 10.2.0.0/16}}\n"

    private let scratch: Scratch

    init() throws { scratch = try Scratch() }

    private func load(_ yaml: String) throws -> Configuration {
        try Configuration.load(scratch.write("pingate.yaml", Self.callers + yaml))
    }

    private func usage(by caller: String?, of endpoint: String?, as kind: ExchangeKind = .request) throws
        -> Usage
    {
        let use = Use(kind, by: caller, to: try endpoint.map { try Endpoint(parsing: $0) })
        return Usage(of: use, requests: 2, reported: 0, first: .now, last: .now)
    }

    private func passes(_ use: Use, under configuration: Configuration) throws -> Bool {
        let json = Explanation(
            of: try #require(use.endpoint), scheme: .https, caller: use.caller.map(CallerName.init),
            request: nil, under: configuration
        ).json
        let verdict = json.members.first { $0.name == "verdict" }?.value.text
        return ["\"allowed\"", "\"reported\""].contains(verdict)
    }

    @Test(arguments: UInt64(1)...2)
    func theListKeepsEachCallThatPassesAndOpensNothing(seed: UInt64) throws {
        var random = SeededGenerator(seed: seed)
        let patterns = ["x.test", "x.test:8443", "**.x.test", "**.x.test:8443", "10.0.0.0/8"]
        let rules = [
            "action: deny", "action: allow", "callers: [a]", "callers: any", "ports: [443]", "ports: any",
        ]
        let endpoints = [
            "x.test:443", "x.test:8443", "a.x.test:443", "a.x.test:8443", "10.1.1.1:443", "[::1]:443",
        ]
        let possible = try endpoints.flatMap { endpoint in
            try ["a", "b"].map { try usage(by: $0, of: endpoint) }
        }
        for _ in 0..<40 {
            let entries = patterns.compactMap { pattern in
                Bool.random(using: &random)
                    ? rules.randomElement(using: &random).map { "'\(pattern)': {\($0)}" } : nil
            }
            let hosts = "hosts: {\(entries.joined(separator: ", "))}\n"
            let seen = possible.filter { _ in Bool.random(using: &random) }
            let before = try load(hosts + "defaults: {action: report}")
            let list = AllowList(of: seen, under: before)
            try scratch.write("allowed.yaml", list.text)
            let after = try load(hosts + "defaults: {action: deny}\ninclude: allowed.yaml")
            for call in possible {
                let passed = try passes(call.use, under: before)
                guard !passed || seen.contains(call) else { continue }
                #expect(
                    try passes(call.use, under: after) == passed, "\(call.use) under \(hosts)\(list.text)")
            }
        }
    }

    @Test func itSaysWhatItCannotKnowOrLeavesOut() throws {
        let record = [
            try usage(by: nil, of: "sink.test:443", as: .gateway), try usage(by: nil, of: "old.test:443"),
            try usage(by: "a", of: "closed.test:443"), try usage(by: "gone", of: "former.test:443"),
            try usage(by: "a", of: nil), try usage(by: "a", of: "own.test:443"),
        ]
        let configuration = try load(
            "defaults: {action: deny}\nhosts: {closed.test: {action: deny}, own.test: {action: report}}")
        let list = AllowList(of: record, under: configuration)
        #expect(list.leftOut.map(\.text) == ["closed.test", "former.test"])
        #expect(list.unlistedRequests == 2)
        #expect(list.text.contains("only the gateway itself called it"))
        #expect(list.text.contains("before callers had names"))
        #expect(list.text.contains("this would open it again"))
        #expect(list.text.contains("remove the `action` at"))
    }
}
