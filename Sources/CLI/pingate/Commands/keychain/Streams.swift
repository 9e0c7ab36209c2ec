import Glibc
import Keychain
import Support

/// The files that sealing reads and writes. A name that is absent or `-` is the standard stream.
enum Streams {
    static func isStandard(_ name: String?) -> Bool { name == nil || name == "-" }

    static func reading<Value>(_ name: String?, _ body: (SealedFile.Reader) throws -> Value) throws -> Value {
        let file = FilePath.orStandardInput(name ?? "-")
        let input = isStandard(name) ? dup(STDIN_FILENO) : open(file.text, O_RDONLY | O_CLOEXEC)
        guard input >= 0 else { throw failure(to: "read", file, .last) }
        defer { close(input) }
        return try body { count in
            do throws(SystemError) { return try Descriptor(input).read(upTo: count) } catch {
                throw failure(to: "read", file, error)
            }
        }
    }

    /// The file appears only when it is whole, and never in place of another.
    static func writing<Value>(_ name: String?, _ body: (SealedFile.Writer) throws -> Value) throws -> Value {
        guard let name, !isStandard(name) else {
            return try body { try write($0, to: STDOUT_FILENO, named: "standard output") }
        }
        let file = FilePath(name)
        guard !file.exists else {
            throw Problem("\(file) exists already", hint: "move it away, or choose another name")
        }
        let draft = file.folder.resolving(".pingate.\(UInt32.random(in: 0 ... .max))")
        let output = open(draft.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0o600)
        guard output >= 0 else { throw failure(to: "write", file, .last) }
        defer {
            close(output)
            unlink(draft.text)
        }
        let value = try body { try write($0, to: output, named: file) }
        guard fsync(output) == 0 else { throw failure(to: "write", file, .last) }
        // Unlike `rename`, `link` never replaces a file. But a memory stick's file system may have no links.
        if link(draft.text, file.text) == 0 { return value }
        guard errno == EPERM, rename(draft.text, file.text) == 0 else {
            throw failure(to: "write", file, .last)
        }
        return value
    }

    private static func write(_ bytes: [UInt8], to output: Int32, named file: FilePath) throws(KeychainError)
    {
        do { try Descriptor(output).write(bytes) } catch { throw failure(to: "write", file, error) }
    }

    private static func failure(to verb: String, _ file: FilePath, _ error: SystemError) -> KeychainError {
        let isFull = [ENOSPC, EDQUOT].contains(error.code)
        return KeychainError(
            isFull ? .diskFull : .inputOutput, "cannot \(verb) \(file): \(error)",
            hint: isFull ? "free some disk space" : "check the path, and this user's access to it")
    }
}
