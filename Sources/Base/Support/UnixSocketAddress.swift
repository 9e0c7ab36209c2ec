import Glibc

/// The address of a Unix socket, in the form that system calls take.
package struct UnixSocketAddress: Sendable {
    /// In bytes. A path must leave room for the zero that ends it.
    package static let longestPath = MemoryLayout.size(ofValue: sockaddr_un().sun_path) - 1

    /// A `sockaddr_un`, cut off after the name.
    package let rawBytes: [UInt8]

    package init(path: String) throws(SystemError) { try self.init(name: Array(path.utf8) + [0]) }

    /// A name in Linux's abstract namespace, which has no file.
    package init(abstractName: String) throws(SystemError) { try self.init(name: [0] + abstractName.utf8) }

    private init(name: [UInt8]) throws(SystemError) {
        guard name.count <= Self.longestPath + 1 else { throw SystemError(ENAMETOOLONG) }
        rawBytes = withUnsafeBytes(of: sa_family_t(AF_UNIX), Array.init) + name
    }

    package func withPointer<Value>(_ body: (UnsafePointer<sockaddr>?, socklen_t) -> Value) -> Value {
        rawBytes.withUnsafeBytes { bytes in
            body(bytes.baseAddress?.assumingMemoryBound(to: sockaddr.self), socklen_t(bytes.count))
        }
    }
}
