import COpenSSL
import CSodium
import Glibc
import Support

/// Bytes that stay out of swap and core dumps, and are wiped when the last reference goes.
package final class Secret: Sendable, Equatable {
    private nonisolated(unsafe) let memory: SecretMemory
    package let count: Int

    /// `fill` returns how many bytes it wrote.
    package init<Failure>(
        capacity: Int, fill: (UnsafeMutableBufferPointer<UInt8>) throws(Failure) -> Int
    ) throws(Failure) {
        let memory = SecretMemory(size: max(capacity, 1))
        let buffer = UnsafeMutableBufferPointer(
            start: memory.start.bindMemory(to: UInt8.self, capacity: capacity), count: capacity)
        do { count = min(capacity, try fill(buffer)) } catch {
            memory.release()
            throw error
        }
        self.memory = memory
    }

    package convenience init(_ bytes: some Collection<UInt8>) {
        self.init(capacity: bytes.count) { $0.update(fromContentsOf: bytes) }
    }

    package convenience init(randomCount count: Int) {
        self.init(capacity: count) { buffer in
            if let start = buffer.baseAddress { randombytes_buf(start, count) }
            return count
        }
    }

    /// Reads until `limit` bytes have come, or the input ends.
    package convenience init(reading descriptor: Descriptor, upTo limit: Int) throws(SystemError) {
        try self.init(capacity: limit) { buffer throws(SystemError) in
            var filled = 0
            while filled < limit {
                let received = read(
                    descriptor.number, buffer.baseAddress?.advanced(by: filled), limit - filled)
                if received == 0 { break }
                if received > 0 { filled += received } else if errno != EINTR { throw .last }
            }
            return filled
        }
    }

    deinit { memory.release() }

    /// The whole of a small file, read without a copy in ordinary memory.
    package static func contents(of file: FilePath, limit: Int = 16 << 10) throws(Problem) -> Secret {
        let descriptor = open(file.text, O_RDONLY | O_CLOEXEC)
        defer { if descriptor >= 0 { close(descriptor) } }
        let contents: Secret
        do throws(SystemError) {
            guard descriptor >= 0 else { throw .last }
            contents = try Secret(reading: Descriptor(descriptor), upTo: limit + 1)
        } catch {
            throw Problem(
                "cannot read \(file): \(error)", hint: "check the path, and that this user may read it")
        }
        guard contents.count <= limit else {
            throw Problem(
                "the file is larger than the limit of \(limit) bytes", at: SourceLine(file: file),
                hint: "check that this is the file you meant")
        }
        return contents
    }

    /// Never null, even when there are no bytes. Valid while this object lives.
    package var start: UnsafePointer<UInt8> {
        UnsafePointer(memory.start.assumingMemoryBound(to: UInt8.self))
    }

    package func withBytes<Value, Failure>(_ body: (UnsafeBufferPointer<UInt8>) throws(Failure) -> Value)
        throws(Failure) -> Value
    {
        defer { withExtendedLifetime(self) {} }
        return try body(UnsafeBufferPointer(start: start, count: count))
    }

    /// A copy in ordinary memory, for bytes that are about to leave the process or were never secret.
    package var exposed: [UInt8] { withBytes { Array($0) } }

    /// A passphrase or PIN from a file, without what an editor adds: a byte order mark, UTF-16, and all final
    /// line endings. Stored locks depend on exactly these bytes (docs/keychain-format.md).
    package var asSavedLine: Secret {
        withBytes { bytes in
            if bytes.starts(with: [0xFF, 0xFE]) || bytes.starts(with: [0xFE, 0xFF]) {
                return Secret(String(savedText: Array(bytes)).utf8).asSavedLine
            }
            var line = bytes.dropFirst(bytes.starts(with: [0xEF, 0xBB, 0xBF]) ? 3 : 0)
            while line.last == 0x0A || line.last == 0x0D { line = line.dropLast() }
            return Secret(line)
        }
    }

    /// A key file's contents: like `asSavedLine`, unless that would leave fewer than 32 bytes. Such a
    /// file is a raw key that only happens to end like a line.
    package var asSavedKey: Secret {
        let line = asSavedLine
        return line.count >= 32 ? line : self
    }

    package static func == (left: Secret, right: Secret) -> Bool {
        left.count == right.count
            && right.withBytes { _ in
                left.withBytes { _ in sodium_memcmp(left.start, right.start, left.count) == 0 }
            }
    }

    /// Makes OpenSSL keep private keys in locked memory, and wipe what it frees. Call it before OpenSSL is used.
    /// False if the limit on locked memory is too low, in which case keys are still wiped.
    @discardableResult
    package static func lockKeyMemory() -> Bool { secureHeapIsLocked }

    private static let secureHeapIsLocked: Bool = {
        shim_wipe_freed_memory()
        return CRYPTO_secure_malloc_init(4 << 20, 32) == 1
    }()
}
