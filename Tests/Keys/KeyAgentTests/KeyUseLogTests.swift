import Foundation
import Support
import TestSupport
import Testing

@testable import KeyAgent

@Suite final class KeyUseLogTests: Sendable {
    private let events = Guarded<[KeyUseLog.Event]>([])

    private func makeLog(in scratch: Scratch, timeout: Duration) throws -> KeyUseLog {
        try scratch["keychain"].createFolder()
        return KeyUseLog(in: scratch.path, queueLimit: 1000, timeout: timeout) { event in
            self.events.withLock { $0.append(event) }
        }
    }

    /// A FIFO that nobody reads stalls its writer as a disk would.
    @Test func aStalledFileKeepsWhatFitsTheQueueAndCountsTheRest() throws {
        let scratch = try Scratch()
        let log = try makeLog(in: scratch, timeout: .milliseconds(10))
        let file = scratch["keychain/key-use.log"]
        try #require(mkfifo(file.text, 0o600) == 0)
        for number in 100..<200 { log.record(secret: "s/\(number)", readBy: "proxy") }
        let stalled = KeyUseLog.Event.dropping(reason: "the disk has stalled, and the queue for it is full")
        #expect(events.withLock { $0 } == [stalled])

        let reader = open(file.text, O_RDONLY | O_NONBLOCK | O_CLOEXEC)
        defer { close(reader) }
        try waitUntil("the count of dropped lines") { events.withLock { $0.count } == 2 }
        var bytes = [UInt8](repeating: 0, count: 4096)
        let count = read(reader, &bytes, bytes.count)
        let lines = String(decoding: bytes.prefix(max(count, 0)), as: UTF8.self).split(separator: "\n")
        let kept = lines.count - 1
        try #require((1..<20).contains(kept))
        for (number, line) in zip(100..., lines.prefix(kept)) { #expect(line.contains("s/\(number)")) }
        #expect(lines[kept].contains(#""dropped":\#(100 - kept)"#))
        #expect(events.withLock { $0.last } == .dropped(count: 100 - kept))
    }

    @Test func linesThatCannotBeWrittenAreCounted() throws {
        let scratch = try Scratch()
        let log = try makeLog(in: scratch, timeout: .seconds(60))
        try scratch["keychain/key-use.log"].createFolder()
        for _ in 0..<3 { log.record(secret: "s/lost", readBy: "proxy") }
        rmdir(scratch["keychain/key-use.log"].text)
        log.record(secret: "s/kept", readBy: "proxy")
        let text = try scratch.read("keychain/key-use.log")
        #expect(text.contains("s/kept"))
        #expect(text.contains(#""dropped":3"#))
        #expect(events.withLock { $0.dropFirst() } == [.dropped(count: 3)])
    }
}
