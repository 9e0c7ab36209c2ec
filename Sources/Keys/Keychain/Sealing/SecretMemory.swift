import CSodium
import Glibc
import Support
import Synchronization

/// Memory for one secret. It is locked and lies between guard pages, unless too many secrets have that already.
struct SecretMemory {
    /// A guarded allocation takes four of the 65,530 mappings that Linux allows a process, and one request can
    /// hold tens of thousands of values.
    private static let guardedLimit = 2048
    private static let guardedCount = Atomic(0)
    private static let sodiumIsReady = sodium_init() >= 0

    /// Guarding and freeing memory takes nine system calls, and one signature by the key agent needs six
    /// secrets. So small secrets all get blocks of one size, and a few wiped blocks are kept for the next.
    private static let smallBlockSize = 4000
    private static let spareLimit = 32
    private static let spareBlocks = Guarded<[GuardedBlock]>([])

    private struct GuardedBlock: Sendable {
        /// Only one secret, or the list of spare blocks, has it at a time.
        nonisolated(unsafe) let start: UnsafeMutableRawPointer
        let size: Int
    }

    let start: UnsafeMutableRawPointer
    private let size: Int
    /// Nil for ordinary memory.
    private let block: GuardedBlock?

    init(size: Int) {
        guard Self.sodiumIsReady else { abort() }
        let spare = size <= Self.smallBlockSize ? Self.spareBlocks.withLock { $0.popLast() } : nil
        block = spare ?? Self.allocate(size: max(size, Self.smallBlockSize))
        // At the block's end, so that the next byte is in the guard page.
        start = block.map { $0.start + ($0.size - size) } ?? .allocate(byteCount: size, alignment: 1)
        self.size = size
    }

    /// Wipes the memory and gives it up.
    func release() {
        sodium_memzero(start, size)
        guard let block else { return start.deallocate() }
        if Self.keepAsSpare(block) { return }
        sodium_free(block.start)
        Self.guardedCount.subtract(1, ordering: .relaxed)
    }

    private static func allocate(size: Int) -> GuardedBlock? {
        let hasRoom = guardedCount.add(1, ordering: .relaxed).newValue <= guardedLimit
        if hasRoom, let start = sodium_malloc(size) { return GuardedBlock(start: start, size: size) }
        guardedCount.subtract(1, ordering: .relaxed)
        return nil
    }

    private static func keepAsSpare(_ block: GuardedBlock) -> Bool {
        spareBlocks.withLock { spares in
            guard block.size == smallBlockSize, spares.count < spareLimit else { return false }
            spares.append(block)
            return true
        }
    }
}
