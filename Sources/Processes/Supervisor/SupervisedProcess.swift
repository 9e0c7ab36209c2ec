import Support
import Telemetry

/// Keeps one child running in a role, and replaces the child whenever it ends or hangs.
final class SupervisedProcess {
    /// Sends a new child its first order.
    typealias StartOrder = (Child) throws(Problem) -> Void

    private let role: Child.Role
    private var state = RestartState()
    /// Releasing a `Child` kills its process.
    private var child: Child?

    init(_ role: Child.Role) { self.role = role }

    var isRunning: Bool {
        guard state.phase == .running, let child else { return false }
        return child.ending == nil
    }

    var processID: Int? { child.map { Int($0.id) } }

    /// Starts the first child, and waits until it is ready.
    func start(sending order: StartOrder) throws(Problem) {
        let child = try launch(sending: order)
        let status = child.link.wait()
        guard state.update(to: status) == .started else {
            end()
            throw failureToStart(child, status)
        }
    }

    /// Checks on the child, and starts another if one is due, without waiting for that to be ready.
    /// Call this several times a second.
    func revive(sending order: StartOrder) {
        if let child { update(child, to: child.link.check()) }
        guard state.isStartDue(at: .now) else { return }
        do { try launch(sending: order) } catch { logFailedRestart(error) }
    }

    /// Gives an order, and waits until it has been carried out or `timeout` is over. A child that is late
    /// still gets the order. A child that hangs is killed, and its replacement starts from the current state.
    func order(_ order: some Encodable, attaching descriptors: [Int32] = [], timeout: Duration? = nil) {
        guard let child else { return }
        child.link.send(order, attaching: descriptors)
        update(child, to: child.link.wait(upTo: timeout))
    }

    /// Whether a child that was told to finish is still at it. False once the child has ended, or hangs.
    func isFinishing() -> Bool {
        guard state.phase == .running, let child else { return false }
        let status = child.link.check()
        if case .hung = status { update(child, to: status) }
        return isRunning
    }

    /// Kills the child, if it has not ended by itself.
    func end() {
        state.noteEnd()
        child = nil
    }

    @discardableResult
    private func launch(sending order: StartOrder) throws(Problem) -> Child {
        state.noteStart(at: .now)
        do {
            let new = try Child(role)
            try order(new)
            child = new
            return new
        } catch {
            end()
            throw error
        }
    }

    private func update(_ child: Child, to status: ChildStatus) {
        guard let change = state.update(to: status) else { return }
        switch change {
        case .started:
            ServerLog.write(.processRestarted, ["process": role.rawValue, "pid": processID])
        case .failedToStart:
            logFailedRestart(failureToStart(child, status))
            end()
        case .lost:
            let ending = ending(of: child, status)
            ServerLog.write(.processEnded, level: .error, ["process": role.rawValue, "ending": ending])
            end()
        }
    }

    private func ending(of child: Child, _ status: ChildStatus) -> String {
        if case .hung(let how) = status { return how }
        return child.awaitEnding() ?? "it hangs"
    }

    private func failureToStart(_ child: Child, _ status: ChildStatus) -> Problem {
        Problem("the \(role.rawValue) process did not start (\(ending(of: child, status)))")
    }

    private func logFailedRestart(_ problem: Problem) {
        ServerLog.write(.restartFailed, level: .error, .object(problem.logFields))
    }
}
