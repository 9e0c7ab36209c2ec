import Support

/// Gives every loop the same object for a key, for as long as any of them holds it.
final class SharedObjects<Key: Hashable & Sendable, Object: AnyObject & Sendable>: Sendable {
    private struct Entry {
        weak var object: Object?
    }

    private struct Table {
        var entries: [Key: Entry] = [:]
        /// The size at which the entries of freed objects are next removed.
        var sweepSize = 64
    }

    private let table = Guarded(Table())

    func object(for key: Key, orMake make: () -> Object) -> Object {
        table.withLock { table in
            if let known = table.entries[key]?.object { return known }
            if table.entries.count >= table.sweepSize {
                table.entries = table.entries.filter { $0.value.object != nil }
                table.sweepSize = 2 * table.entries.count + 64
            }
            let made = make()
            table.entries[key] = Entry(object: made)
            return made
        }
    }
}
