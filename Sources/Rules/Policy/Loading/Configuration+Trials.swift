import Addresses
import FoundationEssentials
import Support

/// Ways to try a change to a configuration without touching its files.
extension SourceSnapshot {
    /// The file exactly as it was read. Nil if it was not read, or if a private key was taken out of it.
    package func bytes(of file: FilePath) -> [UInt8]? {
        if case .file(let data, heldPrivateKey: false)? = items[file.text] { [UInt8](data) } else { nil }
    }

    package mutating func set(_ bytes: [UInt8], for file: FilePath) {
        items[file.text] = .file(Data(bytes), heldPrivateKey: false)
    }

    /// Makes a file that was read available under another spelling of its path.
    package mutating func alias(_ file: FilePath, as spelling: FilePath) {
        items[spelling.text] = items[file.text]
    }
}

extension Configuration {
    /// As if the endpoint had a rule of its own, for a first look at it. `allowing` overrules a denial by
    /// `defaults`, but not one by a pattern.
    package func introducing(_ endpoint: Endpoint, allowing: Bool, identity: String?) -> Configuration {
        let pattern = HostPattern(.exact(endpoint.host), port: endpoint.port)
        var values: [SettingValue] = []
        if allowing, !rule(under: pattern).actionIsFromPattern {
            values.append(SettingValue(RuleKeys.action, .allow))
        }
        if let identity { values.append(SettingValue(RuleKeys.identity, .always(identity))) }
        guard !values.isEmpty else { return self }
        var trial = self
        trial.rules = rules.overriding(values, for: pattern, at: SourceLine(file: file))
        return trial
    }

    /// The first place that has an entry for exactly this pattern.
    package func place(ofEntryFor pattern: HostPattern) -> SourceLine? { rules.index[pattern]?.place }
}

extension Statement {
    /// Whether it is in a file of another product's format.
    package var isForeign: Bool { section != nil }
}
