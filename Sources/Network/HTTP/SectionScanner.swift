import Glibc
import Support

/// Finds the empty line that ends a head or a trailer section, without looking at any byte twice.
package struct SectionScanner: Sendable {
    private var scanned = 0
    private var lineStart = 0
    private let strictness: Strictness

    package init(_ strictness: Strictness = .strict) { self.strictness = strictness }

    /// The section's length once all of it is there. Until then, pass the same bytes again with more.
    package mutating func length(in bytes: Bytes, limit: Int) throws(MessageError) -> Int? {
        let window = bytes.first(limit)
        while let start = window.baseAddress, scanned < window.count {
            guard let found = memchr(start + scanned, 0x0A, window.count - scanned) else {
                scanned = window.count
                break
            }
            scanned = UnsafeRawPointer(found) - start + 1
            let hasCR = scanned - lineStart >= 2 && window[scanned - 2] == 0x0D
            guard hasCR || strictness == .repairing else {
                throw MessageError("a line ends in LF without CR")
            }
            if scanned - lineStart == (hasCR ? 2 : 1) {
                defer { self = SectionScanner(strictness) }
                return scanned
            }
            lineStart = scanned
        }
        guard bytes.count < limit else {
            throw MessageError(exceeding: .headBytes(limit))
        }
        return nil
    }
}
