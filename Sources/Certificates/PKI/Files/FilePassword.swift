import COpenSSL
import Support

/// The password of a key file. It is wiped when the last reference goes.
package final class FilePassword {
    /// What a password is asked for.
    package enum Use: Sendable {
        /// A PKCS#12 file as a whole.
        case store
        /// A key that is the only encrypted thing in its file.
        case key
        /// A key that the password of its PKCS#12 file does not open.
        case keyInStore

        var wrongPassword: Problem {
            let hint = "put the password that came with the file in --password-file"
            return switch self {
            case .store: Problem("the password is wrong", hint: hint)
            case .key:
                Problem("the password is wrong", hint: "\(hint), or a key's own in --key-password-file")
            case .keyInStore:
                Problem(
                    "the file's password is right, but its key has another, and that one is wrong",
                    hint: "put the key's own password in --key-password-file")
            }
        }
    }

    /// Asked only when a file turns out to be encrypted.
    package typealias Source = (FilePath, Use) throws(Problem) -> FilePassword

    /// The password and a final NUL, which some of OpenSSL's functions need.
    private var terminated: [UInt8]

    package init(_ bytes: some Sequence<UInt8>) {
        terminated = []
        terminated.reserveCapacity(bytes.underestimatedCount + 1)
        terminated.append(contentsOf: bytes)
        terminated.append(0)
    }

    deinit { OPENSSL_cleanse(&terminated, terminated.count) }

    /// The password as given, and as OpenSSL 1.0 took it: each byte of UTF-8 as a character of its own.
    var spellings: [FilePassword] {
        guard terminated.contains(where: { $0 >= 0x80 }) else { return [self] }
        return [self, FilePassword(terminated.dropLast().flatMap { Unicode.Scalar($0).utf8 })]
    }

    /// Gives `body` the text and its length.
    func withCString<Value>(_ body: (UnsafePointer<CChar>?, Int32) -> Value) -> Value {
        terminated.withUnsafeBytes {
            body($0.baseAddress?.assumingMemoryBound(to: CChar.self), Int32($0.count - 1))
        }
    }
}
