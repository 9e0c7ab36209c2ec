import Journal
import Support
import Telemetry

/// The place of one child, which is filled again whenever the child ends or hangs.
final class SupervisedProcess {
    /// Sends a new child its first order.
    typealias Briefing = (Child) throws(Problem) -> Void

    private enum State {
        case vacant
        /// It has yet to carry out its first order.
        case starting(Child)
        case running(Child)
    }

    /// The least time between two starts, so that a child that cannot run does not spin.
    private static let pause = Duration.seconds(1)

    private let role: Child.Role
    private var state = State.vacant
    private var nextStart = ContinuousClock.now

    init(_ role: Child.Role) { self.role = role }

    var isRunning: Bool {
        guard case .running(let child) = state else { return false }
        return child.ending == nil
    }

    var processID: Int? { child.map { Int($0.id) } }

    /// Starts the first child, and waits until it is ready.
    func start(briefing: Briefing) throws(Problem) {
        let child = try launch(briefing)
        let status = child.link.wait()
        guard status == .idle else { throw failureToStart(child, status) }
        state = .running(child)
    }

    /// Call it several times a second. It does not wait for a new child to be ready.
    func revive(briefing: Briefing) {
        if let child { update(child, to: child.link.check()) }
        guard case .vacant = state, ContinuousClock.now >= nextStart else { return }
        do { state = .starting(try launch(briefing)) } catch { logFailedRestart(error) }
    }

    /// Gives an order, and waits until it has been carried out or `timeout` is over. A child that is late
    /// still gets the order. One that hangs is ended, and its successor starts with what the order said.
    func order(_ order: some Encodable, attaching descriptors: [Int32] = [], timeout: Duration? = nil) {
        guard let child else { return }
        child.link.send(order, attaching: descriptors)
        update(child, to: child.link.wait(upTo: timeout))
    }

    /// For a child that has been told to finish: false once it has ended, or hangs.
    func isFinishing() -> Bool {
        guard case .running(let child) = state else { return false }
        let status = child.link.check()
        if case .hung = status { update(child, to: status) }
        return isRunning
    }

    func end() { state = .vacant }

    private var child: Child? {
        switch state {
        case .vacant: nil
        case .starting(let child), .running(let child): child
        }
    }

    private func launch(_ briefing: Briefing) throws(Problem) -> Child {
        nextStart = .now + Self.pause
        let child = try Child(role)
        try briefing(child)
        return child
    }

    private func update(_ child: Child, to status: ChildLink.Status) {
        switch (state, status) {
        case (.vacant, _), (_, .busy), (.running, .idle):
            break
        case (.starting, .idle):
            state = .running(child)
            ServerLog.write(.processRestarted, ["process": role.rawValue, "pid": processID])
        case (.starting, .hung), (.starting, .closed):
            logFailedRestart(failureToStart(child, status))
            state = .vacant
        case (.running, .hung), (.running, .closed):
            let ending = ending(of: child, status)
            ServerLog.write(.processEnded, level: .error, ["process": role.rawValue, "ending": ending])
            state = .vacant
        }
    }

    private func ending(of child: Child, _ status: ChildLink.Status) -> String {
        if case .hung(let how) = status { return how }
        return child.awaitEnding() ?? "it hangs"
    }

    private func failureToStart(_ child: Child, _ status: ChildLink.Status) -> Problem {
        Problem("the \(role.rawValue) process did not start (\(ending(of: child, status)))")
    }

    private func logFailedRestart(_ problem: Problem) {
        ServerLog.write(.restartFailed, level: .error, .object(problem.logFields))
    }
}
