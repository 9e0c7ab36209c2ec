import Support
import Trust

/// One setting's value, as one place in a file states it.
package final class Statement: Sendable {
    package let value: SettingValue
    package let place: SourceLine
    /// Nil for `defaults`, and for a foreign file's global switch.
    package let pattern: HostPattern?
    let scope: Scope?

    package init(
        _ value: SettingValue, at place: SourceLine, for pattern: HostPattern?, in scope: Scope? = nil
    ) {
        self.value = value
        self.place = place
        self.pattern = pattern
        self.scope = scope
    }
}

/// A part of a foreign file whose entries never merge: the most specific one that matches a host hides
/// the others, even where it says nothing. It hides nothing outside its scope.
package struct Scope: Hashable, Sendable {
    let number: Int
}

/// All that the files say under one pattern.
package struct PatternEntry: Sendable {
    /// The first place that names the pattern.
    package let place: SourceLine
    package var statements: [Statement] = []
    var scopes: [Scope] = []

    package init(place: SourceLine, statements: [Statement] = []) {
        self.place = place
        self.statements = statements
    }
}

extension PatternEntry {
    /// An entry that says nothing but its pins, if it has any.
    package init(pins: PinSet?, at place: SourceLine) {
        self.init(place: place, statements: pins.map { [Statement(.pins($0), at: place, for: nil)] } ?? [])
    }

    package var pins: PinSet? { statements.first { $0.value.setting == .pins }?.value.pins }
}
