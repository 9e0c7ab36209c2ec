import Arguments
import Policy
import Support

extension Command {
    static let check = Command(
        "check", summary: "Validate the configuration and pin files, and warn of outages to come",
        options: [.json], example: "pingate check --config /etc/pingate/pingate.yaml"
    ) { invocation in
        let outcome = Configuration.read(invocation.configFile)
        var (errors, warnings) = (outcome.errors, outcome.warnings)
        if let configuration = outcome.configuration {
            do throws(Problem) { try configuration.rules.prepare() } catch { errors.append(error) }
            warnings += [configuration.blankFileWarning].compactMap(\.self)
            warnings += configuration.advice(at: .now) + configuration.identityWarnings(at: .now)
            warnings += configuration.credentialWarnings()
            // A pipeline has no journal, and needs none to validate.
            let chains = try? invocation.passedChains(in: configuration.state)
            warnings += configuration.adviceOnBackups(given: chains ?? [])
        }
        if invocation.has(.json) {
            Terminal.print(json: [
                "ok": errors.isEmpty, "errors": errors.map(\.report), "warnings": warnings.map(\.report),
                "pin_files": outcome.configuration?.pinFiles,
                "patterns": outcome.configuration?.rules.patternCount,
            ])
        } else {
            warnings.forEach(Terminal.warning)
        }
        errors.forEach(Terminal.error)
        guard errors.isEmpty, let configuration = outcome.configuration else { return .badInput }
        if !invocation.has(.json) {
            let counts = [
                configuration.rules.patternCount.counting("host pattern"),
                configuration.pinFiles.count.counting("pin file"), warnings.count.counting("warning"),
            ]
            Terminal.print("\(configuration.file) is valid: \(counts.joined(separator: ", "))")
        }
        return .fine
    }
}
