import Arguments
import Inspection
import Policy
import Support

extension Command {
    static let check = Command(
        "check", summary: "Validate the configuration and pin files, and warn of outages to come",
        options: [.json], example: "pingate check --config /etc/pingate/pingate.yaml"
    ) { invocation in
        let check = ConfigurationCheck(invocation.configFile)
        if invocation.has(.json) {
            Terminal.print(json: check.json)
        } else {
            check.warnings.forEach(Terminal.warning)
        }
        check.errors.forEach(Terminal.error)
        guard check.errors.isEmpty, let configuration = check.configuration else { return .badInput }
        if !invocation.has(.json) {
            let counts = [
                configuration.rules.patternCount.counting("host pattern"),
                configuration.pinFiles.count.counting("pin file"), check.warnings.count.counting("warning"),
            ]
            Terminal.print("\(configuration.file) is valid: \(counts.joined(separator: ", "))")
        }
        return .fine
    }
}
