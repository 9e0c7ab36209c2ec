import Glibc

/// Blocking reads and writes on a file descriptor that someone else owns.
package struct Descriptor: Hashable, Sendable {
    package let number: Int32

    package init(_ number: Int32) { self.number = number }

    package static let standardInput = Descriptor(STDIN_FILENO)
    package static let standardOutput = Descriptor(STDOUT_FILENO)
    package static let standardError = Descriptor(STDERR_FILENO)

    /// Raises the soft limit to the hard one. The usual 1,024 descriptors serve only a few hundred callers.
    package static func raiseLimit() {
        var limit = rlimit()
        let resource = __rlimit_resource_t(RLIMIT_NOFILE.rawValue)
        guard getrlimit(resource, &limit) == 0 else { return }
        limit.rlim_cur = limit.rlim_max
        setrlimit(resource, &limit)
    }

    /// Returns fewer than `count` bytes only at the end of the input.
    package func read(upTo count: Int) throws(SystemError) -> [UInt8] {
        var bytes: [UInt8] = []
        var block = [UInt8](repeating: 0, count: min(count, 1 << 16))
        while bytes.count < count {
            let received = Glibc.read(number, &block, min(block.count, count - bytes.count))
            if received == 0 { break }
            if received > 0 {
                bytes += block[..<received]
            } else if errno != EINTR {
                throw .last
            }
        }
        return bytes
    }

    package func write(_ bytes: [UInt8]) throws(SystemError) {
        var rest = bytes[...]
        while !rest.isEmpty {
            let sent = rest.withUnsafeBytes { Glibc.write(number, $0.baseAddress, $0.count) }
            if sent >= 0 {
                rest = rest.dropFirst(sent)
            } else if errno != EINTR {
                throw .last
            }
        }
    }

    /// Ignores a failure: if the reader of the output has gone, there is nobody left to tell.
    package func writeLine(_ line: String) { try? write(Array((line + "\n").utf8)) }
}
