import Support

/// Overwrites secrets in a stream with asterisks, so that its length stays the same.
package struct Redactor {
    /// One spelling, and how much of it the stream now ends in (Knuth, Morris and Pratt).
    private struct Search {
        let wanted: [UInt8]
        private var fallback: [Int]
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
    private var held: [UInt8] = []

    /// Finds each secret as it is, and as a URL or a JSON string would spell it. None has a control character.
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
        var ready = exchange(&held, with: [])
        let start = ready.count
        ready += data
        for index in searches.indices {
            for offset in data.indices where searches[index].isCompleted(by: data[offset]) {
                for hidden in start + offset + 1 - searches[index].wanted.count...start + offset {
                    ready[hidden] = UInt8(ascii: "*")
                }
            }
        }
        let doubtful = ready.suffix((searches.map(\.wanted.count).max() ?? 1) - 1)
        held = Array(doubtful[(doubtful.lastIndex { $0 < 0x20 }.map { $0 + 1 } ?? doubtful.startIndex)...])
        ready.removeLast(held.count)
        return ready
    }

    /// What was still waiting when the stream ended.
    package var remainder: [UInt8] { held }

    /// A text that is complete in itself, apart from the stream.
    package func masking(_ whole: [UInt8]) -> [UInt8] {
        var copy = self
        copy.held = []
        for index in searches.indices { copy.searches[index].matched = 0 }
        return whole.withUnsafeBytes { copy.pass($0) } + copy.remainder
    }
}
