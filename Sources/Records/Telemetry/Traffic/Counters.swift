import Synchronization

/// A fixed number of counts that one thread changes and any thread may read. With a single writer, counting
/// needs no lock and no atomic addition, and so costs about as much as adding to a variable.
final class Counters: Sendable {
    private let count: Int
    private nonisolated(unsafe) let cells: UnsafeMutablePointer<Atomic<Int>>

    init(count: Int) {
        self.count = count
        cells = .allocate(capacity: count)
        for index in 0..<count { (cells + index).initialize(to: Atomic(0)) }
    }

    deinit {
        cells.deinitialize(count: count)
        cells.deallocate()
    }

    var values: [Int] { (0..<count).map { cells[$0].load(ordering: .relaxed) } }

    func add(_ step: Int, at index: Int) {
        guard index >= 0, index < count else { return }
        let sum = cells[index].load(ordering: .relaxed) &+ step
        cells[index].store(sum, ordering: .relaxed)
    }
}
