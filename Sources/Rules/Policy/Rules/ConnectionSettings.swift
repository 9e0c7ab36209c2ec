import Trust

/// Everything in a rule that decides how a connection to the origin is made and verified. Two requests may
/// share a connection only if these are equal, whether or not they come from the same configuration.
package struct ConnectionSettings: Hashable, Sendable {
    private static let settings = Setting.allCases.filter { $0.declaration.decides == .connection }

    /// Those that differ from the built-in ones. Every visited host keeps them.
    private let values: [SettingValue]
    /// The system's roots and the list of logs are in here. They can change while the values stay the same.
    private let trust: TrustRequirements

    init(of rule: Rule) {
        values = Self.settings.compactMap { rule.statement(of: $0)?.value }
            .filter { $0 != $0.setting.declaration.builtInValue }
        trust = rule.trust
    }
}
