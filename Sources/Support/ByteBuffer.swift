import Glibc

/// Borrowed bytes, valid only during the call that they are passed to.
package typealias Bytes = UnsafeRawBufferPointer

extension Bytes {
    package static var empty: Bytes { Bytes(start: nil, count: 0) }

    package func after(_ count: Int) -> Bytes { Bytes(rebasing: self[count...]) }
    package func first(_ count: Int) -> Bytes { Bytes(rebasing: self[..<Swift.min(count, self.count)]) }
}

/// A queue of bytes. It holds no memory until written to, and none again after `release`.
package struct ByteBuffer: ~Copyable {
    private var storage: UnsafeMutableRawPointer?
    private var capacity = 0
    private var start = 0
    private var end = 0

    package init() {}

    deinit { storage?.deallocate() }

    package var count: Int { end - start }
    package var isEmpty: Bool { end == start }

    /// Valid until the buffer next changes.
    package var bytes: Bytes { Bytes(start: storage?.advanced(by: start), count: count) }

    package mutating func append(_ bytes: Bytes) {
        guard let source = bytes.baseAddress, !bytes.isEmpty else { return }
        space(for: bytes.count).copyMemory(from: source, byteCount: bytes.count)
        end += bytes.count
    }

    package mutating func append(_ literal: StaticString) {
        append(Bytes(start: literal.utf8Start, count: literal.utf8CodeUnitCount))
    }

    package mutating func append(text: String) {
        var text = text
        text.withUTF8 { append(Bytes($0)) }
    }

    /// Room to write into directly. `commit` then says how much of it was used.
    package mutating func space(for wanted: Int) -> UnsafeMutableRawPointer {
        if let storage, capacity - end >= wanted { return storage + end }
        let kept = count
        // Sliding down only when it frees as much as it moves keeps appends linear overall.
        if let storage, start >= kept, capacity - kept >= wanted {
            memmove(storage, storage + start, kept)
            (start, end) = (0, kept)
            return storage + kept
        }
        capacity = max(kept * 2 + wanted, 1000)
        let grown = UnsafeMutableRawPointer.allocate(byteCount: capacity, alignment: 1)
        if let storage { grown.copyMemory(from: storage + start, byteCount: kept) }
        storage?.deallocate()
        (storage, start, end) = (grown, 0, kept)
        return grown + kept
    }

    package mutating func commit(_ written: Int) { end += written }

    package mutating func removeFirst(_ consumed: Int) {
        start += consumed
        if start == end { removeAll() }
    }

    package mutating func removeAll() { (start, end) = (0, 0) }

    /// Gives the memory back, if nothing is queued.
    package mutating func release() {
        guard isEmpty else { return }
        storage?.deallocate()
        (storage, capacity) = (nil, 0)
    }
}
