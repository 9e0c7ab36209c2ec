import Addresses
import PKI
import Support
import Trust

/// Pins as one place states them.
package struct StatedPins: Sendable {
    /// Nil for `defaults`.
    package let pattern: HostPattern?
    package let pins: PinSet
    package let place: SourceLine
}

/// A setting that asks less than the built-in policy does.
package struct Relaxation: Sendable {
    package let setting: Setting
    /// Nil for every host.
    package let pattern: HostPattern?
    /// The value as a file would write it.
    package let value: String
    package let place: SourceLine
}

extension Configuration {
    package var patterns: [HostPattern] { rules.index.patterns }

    package var statedPins: [StatedPins] {
        rules.statements.compactMap { statement in
            statement.value.pins.map {
                StatedPins(pattern: statement.pattern, pins: $0, place: statement.place)
            }
        }
    }

    /// The certificates with this pin, from among the files that are named as pins.
    package func certificates(pinnedAs pin: Pin) -> [Certificate] { pinnedCertificates[pin] ?? [] }

    /// What governs a pattern's hosts where no narrower pattern does. Nil stands for all other hosts.
    package func rule(under pattern: HostPattern?) -> Rule {
        rules.rule(for: Region(under: pattern))
    }

    /// Each exception to App Transport Security that is in force, and each other loosening.
    package var relaxations: [Relaxation] {
        rules.statements.compactMap { statement in
            let setting = statement.value.setting
            let rule = rule(under: statement.pattern)
            let isInForce = rule.statement(of: setting) === statement
            guard isInForce, setting.declaration.isRelaxed(in: rule) else { return nil }
            let json = rule.json(of: setting)
            let value = if case .string(let text) = json { text } else { json.text }
            return Relaxation(
                setting: setting, pattern: statement.pattern, value: value, place: statement.place)
        }
    }

    /// Where the failures at an endpoint are reported: only to the file whose pins govern it.
    package func reportAddresses(for endpoint: Endpoint) -> [ReportAddress] {
        let rule = rules.rule(for: endpoint)
        let pattern = rule.pattern(of: .pins)
        let file = rule.place(of: .pins)?.file
        return monitoring.reportAddresses.filter { $0.pattern == pattern && $0.file == file }
    }
}

extension Rule {
    /// The certificates behind the pins of a validated path, whose anchor an origin need not have served.
    /// An intermediate that the gateway fetched is left out.
    package func certificates(behind pins: [Pin], served: [Certificate]) -> [Certificate] {
        let known = served + (trust.intermediates + trust.anchors).flatMap(\.certificates)
        return pins.compactMap { pin in known.first { $0.pin == pin } }
    }
}
