import CSodium
import Glibc
import Synchronization

/// Memory for one secret. It is locked and lies between guard pages, unless too many secrets have that already.
struct SecretMemory {
    /// A guarded allocation takes four of the 65,530 mappings that Linux allows a process, and one request can
    /// hold tens of thousands of values.
    private static let guardedLimit = 2048
    private static let guardedCount = Atomic(0)
    private static let sodiumIsReady = sodium_init() >= 0

    let start: UnsafeMutableRawPointer
    private let size: Int
    private let isGuarded: Bool

    init(size: Int) {
        guard Self.sodiumIsReady else { abort() }
        let hasRoom = Self.guardedCount.add(1, ordering: .relaxed).newValue <= Self.guardedLimit
        let guarded = hasRoom ? sodium_malloc(size) : nil
        if guarded == nil { Self.guardedCount.subtract(1, ordering: .relaxed) }
        start = guarded ?? .allocate(byteCount: size, alignment: 1)
        self.size = size
        isGuarded = guarded != nil
    }

    /// Wipes the memory and frees it.
    func release() {
        if isGuarded {
            sodium_free(start)
            Self.guardedCount.subtract(1, ordering: .relaxed)
        } else {
            sodium_memzero(start, size)
            start.deallocate()
        }
    }
}
