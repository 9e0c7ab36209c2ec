import Glibc

/// Borrowed bytes, valid only during the call that they are passed to.
@usableFromInline package typealias Bytes = UnsafeRawBufferPointer

extension Bytes {
    @inlinable package static var empty: Bytes { Bytes(start: nil, count: 0) }

    @inlinable package func after(_ count: Int) -> Bytes { Bytes(rebasing: self[count...]) }
    @inlinable package func first(_ count: Int) -> Bytes {
        Bytes(rebasing: self[..<Swift.min(count, self.count)])
    }
}

/// A queue of bytes. It holds no memory until written to, and none again after `release`.
/// Other modules use it many times in each request, and so may inline it.
@usableFromInline package struct ByteBuffer: ~Copyable {
    @usableFromInline var storage: UnsafeMutableRawPointer?
    @usableFromInline var capacity = 0
    @usableFromInline var start = 0
    @usableFromInline var end = 0

    package init() {}

    deinit { storage?.deallocate() }

    @inlinable package var count: Int { end - start }
    @inlinable package var isEmpty: Bool { end == start }

    /// Valid until the buffer next changes.
    @inlinable package var bytes: Bytes { Bytes(start: storage?.advanced(by: start), count: count) }

    @inlinable @inline(__always) package mutating func append(_ bytes: Bytes) {
        guard let source = bytes.baseAddress, !bytes.isEmpty else { return }
        space(for: bytes.count).copyMemory(from: source, byteCount: bytes.count)
        end += bytes.count
    }

    /// Always inlined, so that a short literal is stored without a call.
    @inlinable @inline(__always) package mutating func append(_ literal: StaticString) {
        append(Bytes(start: literal.utf8Start, count: literal.utf8CodeUnitCount))
    }

    package mutating func append(text: String) {
        var text = text
        text.withUTF8 { append(Bytes($0)) }
    }

    package mutating func append(decimal number: UInt64) {
        if number >= 10 { append(decimal: number / 10) }
        space(for: 1).storeBytes(of: UInt8(ascii: "0") + UInt8(number % 10), as: UInt8.self)
        commit(1)
    }

    /// Room to write into directly. `commit` then says how much of it was used.
    @inlinable package mutating func space(for wanted: Int) -> UnsafeMutableRawPointer {
        if let storage, capacity - end >= wanted { storage + end } else { makeRoom(for: wanted) }
    }

    @usableFromInline mutating func makeRoom(for wanted: Int) -> UnsafeMutableRawPointer {
        let kept = count
        // Move the bytes to the front only if that frees as much as it copies, so that appends stay linear.
        if let storage, start >= kept, capacity - kept >= wanted {
            memmove(storage, storage + start, kept)
            start = 0
            end = kept
            return storage + kept
        }
        capacity = max(kept * 2 + wanted, 1000)
        let grown = UnsafeMutableRawPointer.allocate(byteCount: capacity, alignment: 1)
        if let storage { grown.copyMemory(from: storage + start, byteCount: kept) }
        storage?.deallocate()
        storage = grown
        start = 0
        end = kept
        return grown + kept
    }

    @inlinable package mutating func commit(_ written: Int) { end += written }

    @inlinable package mutating func removeFirst(_ consumed: Int) {
        start += consumed
        if start == end { removeAll() }
    }

    @inlinable package mutating func removeAll() {
        start = 0
        end = 0
    }

    /// Gives the memory back, if nothing is queued.
    @inlinable package mutating func release() {
        guard isEmpty else { return }
        storage?.deallocate()
        storage = nil
        capacity = 0
    }
}
