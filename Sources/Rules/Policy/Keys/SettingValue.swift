import Trust

/// A setting together with a value for it. The value can be given and taken only through the setting's
/// `RuleKey`, so it always has that key's type.
package struct SettingValue: Hashable, Sendable {
    package let setting: Setting
    private let value: any Hashable & Sendable

    package init<Value>(_ key: RuleKey<Value>, _ value: Value) {
        setting = key.setting
        self.value = value
    }

    /// Nil if this is the value of another key.
    package subscript<Value>(key: RuleKey<Value>) -> Value? {
        guard setting == key.setting else { return nil }
        return value as? Value
    }

    /// Nil for `pins: none`, and for any other setting.
    package var pins: PinSet? { self[RuleKeys.pins] ?? nil }

    /// Whether this is `pins: none`.
    var liftsPins: Bool { setting == .pins && pins == nil }

    /// Whether the two are equal, apart from the order of pins and anchors.
    package func agrees(with other: SettingValue) -> Bool {
        if let pins, let otherPins = other.pins { return pins.sorted == otherPins.sorted }
        if let anchors = self[RuleKeys.anchors], let otherAnchors = other[RuleKeys.anchors] {
            return Set(anchors) == Set(otherAnchors)
        }
        return self == other
    }

    package static func == (left: Self, right: Self) -> Bool {
        left.setting == right.setting && AnyHashable(left.value) == AnyHashable(right.value)
    }

    package func hash(into hasher: inout Hasher) {
        hasher.combine(setting)
        value.hash(into: &hasher)
    }
}
