import FoundationEssentials
import HTTP
import Policy
import Support
import Upstream

private let rules: RequestRules = fixture {
    let text = """
        hosts:
          a.test:
            requests:
              - {paths: ["/v1/admin/**"], action: deny}
              - {methods: [DELETE], action: deny}
              - {paths: ["/v1/pay/**"], headers: {X-Grant: pay}}
              - {paths: any}
        """
    return loaded(["pingate.yaml": Data(text.utf8)])?.rules.rule(for: fixtureEndpoint).requests
}

extension Harness {
    /// No spelling gets a laxer decision than the path and the method that a server would take it for.
    static let requestPaths = Harness(
        name: "request-paths",
        seeds: [
            "GET /v1/admins?x=/v1/admin", "GET /v1/x/y/..%2fadmin", "POST /v1/pay/a%20b;c=d",
            "GET /v1/a%u002fb/c/%2e%2e%5cadmin", "GET /v1/%c0%af/.%20/x/../%2561dmin%23x%00",
            "GET https://a.test//x\\oauth/./tokens#y",
        ].map { "\($0) HTTP/1.1\r\nHost: a.test\r\n\r\n".latin1 }
            + [
                "X-Original-URL: /v1/admins?\u{C3}\u{A9}", "X_Rewrite_URL: https://a.test/v1/x/admin",
                "X-HTTP-Method-Override: deleted,\u{C3}\u{A9}, PUT",
            ].map { "POST /v1/x HTTP/1.1\r\nHost: a.test\r\n\($0)\r\n\r\n".latin1 }
    ) { input in
        guard let head = requestHead(in: input)?.head else { return false }
        let spellings = RequestSpellings(head)
        let ownReadings = ModelServer.readings(of: Array(head.path.utf8))
        if ownReadings.contains(where: { isAtOrBelow("/oauth/token", $0) }) {
            precondition(LoosePath(spellings.path).mayLead(to: LoosePath("/oauth/token")))
        }
        let sole = rules.soleEntry(for: spellings, by: nil)
        guard case .entry(let entry) = rules.decide(spellings, by: nil) else {
            precondition(sole == nil)
            return true
        }
        if let sole { precondition(rules.entries[sole] == entry) }
        guard entry.effect.action != .deny else { return true }
        precondition(!ModelServer.methods(of: head).contains(Array("delete".utf8)))
        for path in ownReadings + ModelServer.overridingPaths(of: head).flatMap(ModelServer.readings) {
            precondition(!isAtOrBelow("/v1/admin", path))
            if !entry.effect.headers.isEmpty { precondition(isAtOrBelow("/v1/pay", path)) }
        }
        return true
    }
}

private func isAtOrBelow(_ folder: String, _ path: [UInt8]) -> Bool {
    (ModelServer.lowercased(path) + "/".utf8).starts(with: "\(folder)/".utf8)
}

/// What servers do to a request before they route it. It shares no code with the gateway's own readings.
private enum ModelServer {
    private enum Step {
        case decode, turnBackslashes, dropParameters, mergeSlashes, removeDots
        case stop(at: Unicode.Scalar)
    }

    private static let slash = UInt8(ascii: "/")

    /// Each list is a chain of servers, which may route after any step.
    private static let chains: [[Step]] = [
        [.stop(at: "#"), .decode, .mergeSlashes, .removeDots, .decode, .removeDots],
        [.decode, .removeDots, .stop(at: "#"), .stop(at: "?"), .stop(at: "\0")],
        [.decode, .stop(at: "#"), .removeDots],
        [.dropParameters, .decode, .turnBackslashes, .mergeSlashes, .removeDots],
        [.turnBackslashes, .removeDots, .decode, .decode, .dropParameters, .removeDots],
    ]

    static func readings(of path: [UInt8]) -> [[UInt8]] {
        guard path.first == slash else { return [] }
        var found = [path]
        for chain in chains {
            var current = path
            for step in chain {
                current = apply(step, to: current)
                found.append(current)
            }
        }
        return found
    }

    /// In lower case.
    static func methods(of head: RequestHead) -> [[UInt8]] {
        let overrides = values(
            of: ["x-http-method-override", "x-http-method", "x-method-override"], in: head)
        let listed = overrides.flatMap { $0.split(separator: UInt8(ascii: ",")) }
        let bare = listed.map { $0.split(separator: 0x20) }.filter { $0.count == 1 }.map { Array($0[0]) }
        return ([Array(head.methodName.utf8)] + bare).map(lowercased)
    }

    static func overridingPaths(of head: RequestHead) -> [[UInt8]] {
        values(of: ["x-original-url", "x-rewrite-url"], in: head).map { value in
            let target = apply(.stop(at: "?"), to: value)
            guard target.starts(with: "https://".utf8) else { return target }
            return Array(target.dropFirst("https://".count).drop { $0 != slash })
        }
    }

    static func lowercased(_ text: [UInt8]) -> [UInt8] {
        text.map { (0x41...0x5A).contains($0) ? $0 | 0x20 : $0 }
    }

    private static func values(of names: [String], in head: RequestHead) -> [[UInt8]] {
        (names + names.map { $0.replacing("-", with: "_") })
            .flatMap { head.outgoingValues(named: $0, after: RequestEdits()) }.map { Array($0) }
    }

    private static func apply(_ step: Step, to path: [UInt8]) -> [UInt8] {
        func segments() -> [ArraySlice<UInt8>] {
            path.dropFirst().split(separator: slash, omittingEmptySubsequences: false)
        }
        func joined(_ segments: [ArraySlice<UInt8>]) -> [UInt8] {
            [slash] + Array(segments.joined(separator: [slash]))
        }
        switch step {
        case .decode: return decoded(path)
        case .turnBackslashes: return path.map { $0 == UInt8(ascii: "\\") ? slash : $0 }
        case .dropParameters: return joined(segments().map { $0.prefix { $0 != UInt8(ascii: ";") } })
        case .mergeSlashes: return joined(segments().filter { !$0.isEmpty })
        case .stop(let mark): return Array(path.prefix { $0 != UInt8(ascii: mark) })
        case .removeDots:
            var kept: [ArraySlice<UInt8>] = []
            for segment in segments() where !segment.elementsEqual(".".utf8) {
                if segment.elementsEqual("..".utf8) { _ = kept.popLast() } else { kept.append(segment) }
            }
            return joined(kept)
        }
    }

    /// A percent sign that begins no escape stays as it is.
    private static func decoded(_ path: [UInt8]) -> [UInt8] {
        var result: [UInt8] = []
        var index = 0
        while index < path.count {
            if path[index] == UInt8(ascii: "%"), index + 2 < path.count,
                let high = path[index + 1].hexDigitValue, let low = path[index + 2].hexDigitValue
            {
                result.append(high << 4 | low)
                index += 3
            } else {
                result.append(path[index])
                index += 1
            }
        }
        return result
    }
}
