import Policy
import Support
import TestSupport
import Testing

@testable import Console
@testable import Supervisor

struct ReloaderTests {
    private enum Verdict: Equatable {
        case accepted(unpinned: Int)
        case heldBack([ReloadObstacle.Reason])
        case rejected
    }

    private static let plain = "hosts: {a.test: {connect_to: '127.0.0.1:1'}}\n"

    private let scratch: Scratch
    private let pinned: String
    private let now = ContinuousClock.now

    init() throws {
        scratch = try Scratch()
        let pins = try ["One", "Two"].map { try Issued.root($0).certificate.pin.description }
        pinned = "hosts: {a.test: {pins: {ca: [\(pins.joined(separator: ", "))]}}}\n"
    }

    private func read(_ yaml: String) throws -> LoadOutcome {
        Configuration.read(try scratch.write("pingate.yaml", yaml))
    }

    private func verdict(from old: String, to new: String, by trigger: Reloader.Trigger) throws -> Verdict {
        let serving = try read(old).get()
        return switch Reloader().decide(on: try read(new), replacing: serving, by: trigger) {
        case .accepted(_, let unpinned): .accepted(unpinned: unpinned.count)
        case .heldBack(_, let obstacles): .heldBack(obstacles.map(\.reason))
        case .rejected: .rejected
        }
    }

    @Test func aChangeOfRulesIsAccepted() throws {
        #expect(try verdict(from: Self.plain, to: pinned, by: .fileChange) == .accepted(unpinned: 0))
    }

    @Test(arguments: ["hosts: [", "no_such_key: 1\n", ""])
    func aBrokenOrEmptiedFileIsRejectedEvenOnASignal(yaml: String) throws {
        #expect(try verdict(from: Self.plain, to: yaml, by: .signal) == .rejected)
    }

    @Test func aFileThatWasAlwaysEmptyReloads() throws {
        #expect(try verdict(from: "", to: "", by: .signal) == .accepted(unpinned: 0))
    }

    @Test(arguments: [
        "listen: 127.0.0.1:1", "admin: 127.0.0.1:2", "workers: 61", "monitoring: {access_log: access.log}",
    ])
    func aKeyThatNeedsARestartHoldsTheReloadBack(line: String) throws {
        #expect(
            try verdict(from: Self.plain, to: Self.plain + line, by: .signal) == .heldBack([.needsRestart]))
    }

    @Test func pinsThatVanishNeedASignalOrAnExplicitNone() throws {
        #expect(try verdict(from: pinned, to: Self.plain, by: .fileChange) == .heldBack([.unpinning]))
        #expect(try verdict(from: pinned, to: Self.plain, by: .signal) == .accepted(unpinned: 1))
        let explicit = "hosts: {a.test: {pins: none}}\n"
        #expect(try verdict(from: pinned, to: explicit, by: .fileChange) == .accepted(unpinned: 0))
    }

    @Test func everyObstacleIsNamed() throws {
        let found = try verdict(from: pinned, to: Self.plain + "workers: 61", by: .fileChange)
        #expect(found == .heldBack([.needsRestart, .unpinning]))
    }

    @Test func restrictionsOutlastABrokenFileUntilAReloadIsAccepted() throws {
        let held = try read(pinned).get()
        var reloader = Reloader()
        reloader.noteFailure([ReloadObstacle(.needsRestart, Problem("held"))], holding: held, at: now)
        reloader.noteFailure([ReloadObstacle(.invalid, Problem("broken"))], holding: nil, at: now)
        #expect(reloader.heldSources == held.sources)
        #expect(reloader.history.generation == 1)

        reloader.noteSuccess(from: held, to: held, by: .signal)
        #expect(reloader.heldSources == nil)
        #expect(reloader.history.generation == 2)
    }

    @Test func aReminderIsDueEachMinuteWhileTheFilesAreNotInForce() throws {
        var reloader = Reloader()
        func reminders(atSeconds times: [Int]) -> [Bool] {
            times.map { reloader.dueReminder(at: now + .seconds($0)) != nil }
        }
        reloader.noteFailure([ReloadObstacle(.invalid, Problem("broken"))], holding: nil, at: now)
        #expect(reminders(atSeconds: [59, 60, 61, 120]) == [false, true, false, true])

        let configuration = try read(Self.plain).get()
        reloader.noteSuccess(from: configuration, to: configuration, by: .fileChange)
        #expect(reminders(atSeconds: [1000]) == [false])
    }
}
