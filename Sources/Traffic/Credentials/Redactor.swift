import Support

/// Overwrites secrets in a stream with asterisks, so that its length stays the same.
package struct Redactor {
    /// A Knuth-Morris-Pratt search for one spelling of a secret.
    private struct Search {
        let wanted: [UInt8]
        /// For each length matched, how much still matches after a byte that does not fit.
        private var fallback: [Int]
        /// How many bytes of `wanted` the stream now ends in.
        var matched = 0

        init(_ wanted: [UInt8]) {
            self.wanted = wanted
            fallback = Array(repeating: 0, count: wanted.count)
            for index in wanted.indices.dropFirst() {
                _ = isCompleted(by: wanted[index])
                fallback[index] = matched
            }
            matched = 0
        }

        mutating func isCompleted(by byte: UInt8) -> Bool {
            while matched > 0, matched == wanted.count || wanted[matched] != byte {
                matched = fallback[matched - 1]
            }
            if wanted[matched] == byte { matched += 1 }
            return matched == wanted.count
        }
    }

    private var searches: [Search]
    /// The end of the stream so far, kept back because a secret may begin in it.
    private var held: [UInt8] = []

    /// Finds each secret as it is, and as a URL or a JSON string would spell it. A secret must have no
    /// control character.
    package init(hiding secrets: [String]) {
        let spellings = secrets.map(\.trimmed).filter { !$0.isEmpty }.flatMap { secret in
            let inJSON = String(JSON.string(secret).text.dropFirst().dropLast())
            return [secret, secret.percentEncoded, inJSON, inJSON.replacing("/", with: "\\/")]
        }
        searches = spellings.map { Array($0.utf8) }.distinct.map(Search.init)
    }

    /// Returns what can be passed on now. The end of an unfinished line waits, whether or not it begins a
    /// secret: if that made a difference, a caller could guess the secret one byte at a time.
    package mutating func pass(_ data: Bytes) -> [UInt8] {
        var ready = held
        let start = ready.count
        ready += data
        for index in searches.indices {
            for offset in data.indices where searches[index].isCompleted(by: data[offset]) {
                let end = start + offset + 1
                for hidden in (end - searches[index].wanted.count)..<end { ready[hidden] = UInt8(ascii: "*") }
            }
        }
        let longest = searches.map(\.wanted.count).max() ?? 1
        var doubtful = ready.suffix(longest - 1)
        // No secret spans a control character, so everything up to the last one can go.
        if let control = doubtful.lastIndex(where: { $0 < 0x20 }) { doubtful = doubtful[(control + 1)...] }
        held = Array(doubtful)
        ready.removeLast(held.count)
        return ready
    }

    /// What was still waiting when the stream ended.
    package var remainder: [UInt8] { held }

    /// Masks a complete text, such as a header's value. The stream's state is not affected.
    package func masking(_ whole: [UInt8]) -> [UInt8] {
        var copy = self
        copy.held = []
        for index in searches.indices { copy.searches[index].matched = 0 }
        return whole.withUnsafeBytes { copy.pass($0) } + copy.remainder
    }
}
