import Glibc
import Keychain
import Support

/// A JSON line for each use of a private key or of a secret that the gateway reads, in the keychain's folder. One earlier file is kept.
/// A full disk loses lines; it does not stop the signing.
package final class KeyUseLog: Sendable {
    private let file: FilePath
    private let sizeLimit: Int
    private let writing = Guarded(())

    package init(in state: FilePath, sizeLimit: Int = 16 << 20) {
        file = SQLiteStore.folder(in: state).resolving("key-use.log")
        self.sizeLimit = sizeLimit
    }

    func record(_ key: SignerName, usedBy caller: String, for purpose: String? = nil, refusal: String? = nil)
    {
        guard case .identity(let name) = key else { return write("ca", nil, caller, purpose, refusal) }
        write("identity", name, caller, purpose, refusal)
    }

    func record(secret name: String, readBy caller: String, refusal: String? = nil) {
        write("secret", name, caller, refusal == nil ? "read" : nil, refusal)
    }

    private func write(
        _ kind: String, _ name: String?, _ caller: String, _ purpose: String?, _ refusal: String?
    ) {
        let bounded: (String) -> String = { String($0.unicodeScalars.prefix(1024)) }
        let line: JSON = [
            "time": Timestamp.now.precise, "key": kind, "name": name.map(bounded), "by": caller,
            "purpose": purpose,
            "refused": refusal.map(bounded),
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
