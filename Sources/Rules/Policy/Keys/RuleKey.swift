import Support

/// The declaration of one rule key. Reading the key, showing it in `explain`, applying it while a reload is
/// held back and keeping connections apart by it all follow from this. `RuleKeys` has every declaration.
package final class RuleKey<Value: Hashable & Sendable>: AnyRuleKey {
    let setting: Setting
    /// The value where no file states one.
    let builtIn: Value
    let allowedIn: AllowedFiles
    let decides: DecisionScope
    private let format: ValueFormat<Value>
    private let whileHeld: Restriction<Value>
    private let isRelaxed: @Sendable (Value) -> Bool

    /// `isRelaxed` picks out the values that `audit` lists as exceptions to the built-in policy.
    init(
        _ setting: Setting, _ format: ValueFormat<Value>, builtIn: Value, allowedIn: AllowedFiles,
        decides: DecisionScope, whileHeld: Restriction<Value>,
        isRelaxed: @escaping @Sendable (Value) -> Bool = { _ in false }
    ) {
        self.setting = setting
        self.format = format
        self.builtIn = builtIn
        self.allowedIn = allowedIn
        self.decides = decides
        self.whileHeld = whileHeld
        self.isRelaxed = isRelaxed
    }

    var builtInValue: SettingValue { SettingValue(self, builtIn) }

    func read(_ field: Node.Field, with reader: RuleReader) throws(Problem) -> SettingValue {
        SettingValue(self, try format.read(field, reader))
    }

    func json(in rule: Rule) -> JSON { format.json(rule[self]) }

    func value(in rule: Rule, restrictedBy held: Rule) -> SettingValue {
        SettingValue(self, whileHeld.combine(rule[self], held[self]))
    }

    func isRelaxed(in rule: Rule) -> Bool { isRelaxed(rule[self]) }
}

/// A `RuleKey` whatever its type of value, for code that treats all keys alike.
protocol AnyRuleKey: AnyObject, Sendable {
    var setting: Setting { get }
    var allowedIn: AllowedFiles { get }
    var decides: DecisionScope { get }
    var builtInValue: SettingValue { get }

    func read(_ field: Node.Field, with reader: RuleReader) throws(Problem) -> SettingValue
    func json(in rule: Rule) -> JSON
    func value(in rule: Rule, restrictedBy held: Rule) -> SettingValue
    func isRelaxed(in rule: Rule) -> Bool
}

/// The files that may set a key.
enum AllowedFiles {
    /// Only pingate.yaml. Pin files often come from a partner, so they have no say in access or routes.
    case configuration
    /// Only pingate.yaml, under one exact name or address. An exception for one odd server must not spread to
    /// others through `defaults`, a wildcard or a range.
    case singleHostRule
    /// pingate.yaml and pin files.
    case anyFile
}

/// What a key's value applies to.
enum DecisionScope {
    /// How a connection to the origin is made or verified. The key is part of `Rule.connection`, so requests
    /// with different values never share a connection.
    case connection
    /// Each request by itself, whichever connection carries it.
    case request
}
