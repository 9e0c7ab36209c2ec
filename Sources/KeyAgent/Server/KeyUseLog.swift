import Glibc
import Keychain
import Support
import Synchronization

/// A JSON line for each use of a private key, in the keychain's folder. One earlier file is kept.
/// A full disk loses lines; it does not stop the signing.
package final class KeyUseLog: Sendable {
    private let file: FilePath
    private let sizeLimit: Int
    private let writing = Mutex(())

    package init(in state: FilePath, sizeLimit: Int = 16 << 20) {
        file = SQLiteStore.folder(in: state).resolving("key-use.log")
        self.sizeLimit = sizeLimit
    }

    func record(_ key: SignerName, usedBy caller: String, for purpose: String? = nil, refusal: String? = nil)
    {
        let identity: String? = if case .identity(let name) = key { String(name.prefix(1024)) } else { nil }
        let line: JSON = [
            "time": Timestamp.now.precise, "key": key == .authority ? "ca" : "identity", "identity": identity,
            "by": caller, "purpose": purpose, "refused": refusal.map { String($0.prefix(1024)) },
        ]
        writing.withLock { _ in
            // Opened each time, so that a line follows another process's rotation.
            let descriptor = open(file.text, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0o600)
            guard descriptor >= 0 else { return }
            defer { close(descriptor) }
            if lseek(descriptor, 0, SEEK_END) == 0 { file.giveToOwnerOfFolder() }
            Descriptor(descriptor).writeLine(line.text)
            if lseek(descriptor, 0, SEEK_END) >= sizeLimit { rename(file.text, file.text + ".1") }
        }
    }
}
