import Support
import Trust

/// One setting's value, as one place in a file states it.
package final class Statement: Sendable {
    package let value: SettingValue
    package let place: SourceLine
    /// Nil for `defaults`, and for a foreign file's global switch.
    package let pattern: HostPattern?
    /// The section in which a more specific entry hides this statement. Nil if it can only be overridden.
    let section: SectionID?

    package init(
        _ value: SettingValue, at place: SourceLine, for pattern: HostPattern?, in section: SectionID? = nil
    ) {
        self.value = value
        self.place = place
        self.pattern = pattern
        self.section = section
    }
}

/// Identifies a part of a foreign file whose entries never merge: the most specific one that matches a host
/// hides the others, even where it says nothing. It hides nothing outside its own section.
package struct SectionID: Hashable, Sendable {
    let number: Int
}

/// All that the files say under one pattern.
package struct PatternEntry: Sendable {
    /// The first place that names the pattern.
    package let place: SourceLine
    package var statements: [Statement]
    /// The sections of foreign files that have an entry for the pattern.
    var sections: [SectionID] = []
    /// Nil until the entry is in an index.
    var pattern: HostPattern?

    package init(place: SourceLine, statements: [Statement] = []) {
        self.place = place
        self.statements = statements
    }

    /// An entry that says nothing but its pins, if it has any.
    package init(pins: PinSet?, at place: SourceLine) {
        self.init(place: place)
        if let pins { statements = [Statement(SettingValue(RuleKeys.pins, pins), at: place, for: nil)] }
    }

    package var pins: PinSet? { statements.first { $0.value.setting == .pins }?.value.pins }
}
