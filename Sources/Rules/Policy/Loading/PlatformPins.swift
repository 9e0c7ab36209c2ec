import Support
import Trust

/// The same keys, pinned for one pattern by two platforms' files. Android cannot say where in the chain a key
/// must be, and iOS cannot say when it expires, so one app's files differ without disagreeing.
struct PlatformPins {
    /// The statement that applies.
    let stricter: Statement
    /// Nil unless the other file would let a mismatch pass, now or later, where the stricter does not.
    let warning: Problem?

    /// Nil unless both come from foreign files, list the same keys, and at most one gives them positions.
    init?(_ first: Statement, _ second: Statement) {
        guard first.section != nil, second.section != nil, let firstPins = first.value.pins,
            let secondPins = second.value.pins, Set(firstPins.all) == Set(secondPins.all),
            firstPins.positions == [.any] || secondPins.positions == [.any]
        else { return nil }
        let firstIsWeaker = firstPins.strictness.lexicographicallyPrecedes(secondPins.strictness)
        let stricter = firstIsWeaker ? second : first
        let weaker = firstIsWeaker ? first : second
        self.stricter = stricter
        let blockAlike = firstPins.enforce == secondPins.enforce && firstPins.expires == secondPins.expires
        warning =
            blockAlike
            ? nil
            : Problem(
                "these pins expire or only report, but \(stricter.place) is stricter with the same keys, and applies",
                at: weaker.place, hint: "if that is not meant, keep only one of the two files")
    }
}

extension PinSet {
    /// For comparing, the weightiest first: whether the pins block, until when, and whether they have positions.
    fileprivate var strictness: [Int] {
        [enforce ? 1 : 0, expires?.start.seconds ?? .max, positions == [.any] ? 0 : 1]
    }
}
