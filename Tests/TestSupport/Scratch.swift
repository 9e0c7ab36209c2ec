import Foundation
import Support

/// A temporary folder that goes when the test lets go of it.
package final class Scratch: Sendable {
    package let path = FilePath(NSTemporaryDirectory()).resolving(
        "pingate-test-\(UUID().uuidString.prefix(13))")

    package init() throws { try path.createFolder() }

    deinit { try? FileManager.default.removeItem(atPath: path.text) }

    package subscript(name: String) -> FilePath { path.resolving(name) }

    @discardableResult
    package func write(_ name: String, _ text: String) throws -> FilePath {
        try write(name, bytes: Array(text.utf8))
    }

    @discardableResult
    package func write(_ name: String, bytes: [UInt8]) throws -> FilePath {
        try self[name].folder.createFolder()
        try Data(bytes).write(to: URL(fileURLWithPath: self[name].text), options: .atomic)
        return self[name]
    }

    /// The file that runs is a copy made by another process. A child that some other test starts while this
    /// process writes would hold the file open, and running it would then fail with "Text file busy".
    package func write(_ name: String, script: String) throws {
        try write("\(name).txt", script)
        try shell("install -m 755 '\(name).txt' '\(name)' && rm '\(name).txt'")
    }

    package func read(_ name: String) throws -> String {
        String(decoding: try self[name].read(limit: 1 << 28), as: UTF8.self)
    }
}
