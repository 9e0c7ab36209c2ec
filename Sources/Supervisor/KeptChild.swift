import Journal
import Support

/// The place of one child, which is filled again whenever the child ends.
final class KeptChild {
    /// Sends a new child its first order, and says whether it started.
    typealias Briefing = (Child) throws(Problem) -> Bool

    /// The least time between two starts, so that a child that cannot run does not spin.
    private static let pause = Duration.seconds(1)

    private let role: Child.Role
    private var child: Child?
    private var nextStart = ContinuousClock.now

    init(_ role: Child.Role) { self.role = role }

    var isRunning: Bool { child.map { $0.ending == nil } ?? false }
    var processID: Int? { child.map { Int($0.id) } }

    func start(briefing: Briefing) throws(Problem) {
        nextStart = .now + Self.pause
        let started = try Child(role)
        guard try briefing(started) else {
            throw Problem("the \(role.rawValue) process did not start (\(started.awaitEnding()))")
        }
        child = started
    }

    func revive(briefing: Briefing) {
        if let ending = child?.ending { lose(ending) }
        guard child == nil, ContinuousClock.now >= nextStart else { return }
        do {
            try start(briefing: briefing)
            ServerLog.write("process-restarted", ["process": role.rawValue, "pid": processID])
        } catch {
            ServerLog.write("restart-failed", level: .error, .object(error.logFields))
        }
    }

    /// A child that does not take an order is ended; its successor starts with what the order said.
    func order(_ order: some Encodable, attaching descriptors: [Int32] = []) {
        guard let child, !child.link.order(order, attaching: descriptors) else { return }
        lose(child.ending ?? "it did not take an order")
    }

    func end() { child = nil }

    private func lose(_ ending: String) {
        ServerLog.write("process-ended", level: .error, ["process": role.rawValue, "ending": ending])
        child = nil
    }
}
