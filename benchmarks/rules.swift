// Times loading and look-up for rule tables of several sizes. `benchmarks/rules` builds and runs it.
import Addresses
import Glibc
import PKI
import Policy
import Support

/// Processor time, so that other work on the machine matters little.
func seconds(spentOn work: () throws -> Void) rethrows -> Double {
    let start = clock()
    try work()
    return Double(clock() - start) / 1_000_000
}

func host(_ number: Int) -> String { "api.partner-\(number).example" }

/// Every rule has two pins and a date of its own. One in ten is a wildcard.
func pinFile(ruleCount: Int) -> String {
    let rules = (0..<ruleCount).map { number in
        let pins = ["first", "backup"].map { Pin(subjectPublicKeyInfo: Array("\($0) \(number)".utf8)) }
        return """
              "\(number.isMultiple(of: 10) ? "**." : "")\(host(number))":
                pins:
                  ca: ["\(pins[0])", "\(pins[1])"]
                  expires: 2099-01-\(10 + number % 19)

            """
    }
    return "hosts:\n" + rules.joined()
}

let folder = FilePath(CommandLine.arguments[1])
let file = folder.resolving("pingate.yaml")
try file.replace(with: Array("pin_files: [pins.yaml]\n".utf8))
let lookUpCount = 500_000

print("rules\tload s\tadvice s\treload check s\tlook-up ns")
for ruleCount in [100, 1000, 10_000, 100_000] {
    try folder.resolving("pins.yaml").replace(with: Array(pinFile(ruleCount: ruleCount).utf8))
    var loaded: [Configuration] = []
    let load = try seconds { loaded.append(try Configuration.load(file)) }
    let (configuration, rules) = (loaded[0], loaded[0].rules)
    let advice = seconds { precondition(configuration.advice(at: .now).isEmpty) }
    let reloaded = try Configuration.load(file).rules
    let reload = seconds { precondition(reloaded.hostsUnpinned(since: rules).isEmpty) }

    let endpoints = try (0..<lookUpCount).map { _ in
        try Endpoint(parsing: host(.random(in: 0..<ruleCount)), defaultPort: 443)
    }
    let lookUp = seconds { precondition(endpoints.allSatisfy { rules.rule(for: $0).pins != nil }) }
    let times = [load, advice, reload].map { String(($0 * 1000).rounded() / 1000) }
    print(([String(ruleCount)] + times + [String(Int(lookUp * 1e9) / lookUpCount)]).joined(separator: "\t"))
}

let entries = (0..<1000).map {
    "      - {methods: [GET, POST], paths: [\"/v1/resource-\($0)/*/items/**\"]}\n"
}
try file.replace(with: Array(("hosts:\n  a.example:\n    requests:\n" + entries.joined()).utf8))
let requests = try Configuration.load(file).rules.rule(for: Endpoint(parsing: "a.example:443")).requests
let paths = (0..<lookUpCount).map { _ in "/v1/resource-\(Int.random(in: 0..<1000))/id/items/7" }
let decisions = seconds {
    for path in paths {
        guard case .entry? = requests?.decide(RequestSpellings(method: "POST", path: path), by: nil) else {
            preconditionFailure("no entry matches \(path)")
        }
    }
}
print("\na decision among 1,000 entries of `requests`: \(Int(decisions * 1e9) / lookUpCount) ns")
