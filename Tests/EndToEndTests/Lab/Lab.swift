import Foundation
import Support
import TestSupport
import Testing

/// A folder, a certificate authority, a DNS server, and whatever gateway and origins a test starts among
/// them. All of it is on loopback, and all of it ends with the test.
final class Lab {
    let scratch: Scratch
    /// Issues origins' certificates. The gateway trusts it, as `root.pem`, unless the test sets `defaults`.
    let root: Issued
    let dns: NameServer
    private var kept: [AnyObject] = []
    private var fileCount = 0

    /// Runs a test in a new lab. The body may block: it has a thread to itself, and only a few run at once.
    static func run(_ body: @Sendable (Lab) throws -> Void) async throws { try await Bench().run(body) }

    fileprivate init() throws {
        scratch = try Scratch()
        root = try Issued.root("Lab Root")
        dns = try NameServer()
        try scratch.write("root.pem", root.certificate.pem)
    }

    /// A port that nothing else will be given while the lab lasts. Until a server listens there, it refuses.
    func reservePort() throws -> UInt16 { keep(try PortReservation()).port }

    /// Writes a file under a name not yet used, and returns that name.
    func file(_ text: String, suffix: String = "pem") throws -> String {
        fileCount += 1
        return try scratch.write("file-\(fileCount).\(suffix)", text).name
    }

    @discardableResult
    func keep<Part: AnyObject>(_ part: Part) -> Part {
        kept.append(part)
        return part
    }

    fileprivate func close(showingLogs: Bool) {
        for case let gateway as Gateway in kept {
            #expect(!gateway.logText.contains("Fatal error"), "the gateway trapped: \(gateway.logText)")
            if showingLogs { print("The gateway's log in \(Test.current?.name ?? ""):\n\(gateway.logText)") }
        }
        for case let origin as Origin in kept {
            #expect(!origin.errors.contains("Traceback"), "the origin's script failed: \(origin.errors)")
        }
        kept.removeAll()
        dns.stop()
    }
}

/// Keeps a test's task, and so its expectations, while moving it off Swift's few cooperative threads.
private actor Bench {
    private final class OwnThread: SerialExecutor {
        private static let places = DispatchSemaphore(value: 2 * ProcessInfo.processInfo.activeProcessorCount)

        func enqueue(_ job: consuming ExecutorJob) {
            let job = UnownedJob(job)
            Thread.detachNewThread {
                // Blocked here rather than ignored, which the gateway under test would inherit.
                var signals = sigset_t()
                sigaddset(&signals, SIGPIPE)
                pthread_sigmask(SIG_BLOCK, &signals, nil)
                Self.places.wait()
                defer { Self.places.signal() }
                job.runSynchronously(on: self.asUnownedSerialExecutor())
            }
        }
    }

    private let executor = OwnThread()

    nonisolated var unownedExecutor: UnownedSerialExecutor { executor.asUnownedSerialExecutor() }

    func run(_ body: @Sendable (Lab) throws -> Void) throws {
        let lab = try Lab()
        var showsLogs = true
        defer { lab.close(showingLogs: showsLogs) }
        try body(lab)
        showsLogs = environmentVariable("LAB_LOGS") != nil
    }
}
