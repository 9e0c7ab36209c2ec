import Arguments
import Inspection
import Policy
import Support

extension Option {
    fileprivate static let failOnWarning = Option("strict", nil, "Fail on a warning too")
    fileprivate static let names = Option(
        "names", "FILE",
        "The keychain's identities and secrets, one name a line, for where there is no keychain")
}

extension Command {
    static let check = Command(
        "check", summary: "Validate the configuration and pin files, and warn of outages to come",
        options: [.failOnWarning, .names, .json], example: "pingate check --config /etc/pingate/pingate.yaml"
    ) { invocation in
        let check = try ConfigurationCheck(
            invocation.configFile, names: invocation.file(.names), isStrict: invocation.has(.failOnWarning))
        if invocation.has(.json) {
            Terminal.print(json: check.json)
        } else {
            check.warnings.forEach(Terminal.warning)
            for gap in check.unexamined { Terminal.note("not examined: \(gap)") }
        }
        check.errors.forEach(Terminal.error)
        guard check.errors.isEmpty, let configuration = check.configuration else { return .badInput }
        if !invocation.has(.json) {
            let counts = [
                configuration.rules.patternCount.counting("host pattern"),
                configuration.pinFiles.count.counting("pin file"), check.warnings.count.counting("warning"),
            ]
            let verdict = check.hasPassed ? "is valid" : "fails --strict"
            Terminal.print("\(configuration.file) \(verdict): \(counts.joined(separator: ", "))")
        }
        return check.hasPassed ? .fine : .no
    }
}
