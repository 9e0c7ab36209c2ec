import Glibc
import KeyAgent
import Keychain
import Support

/// Puts the keychain under a new unlock secret, in such an order that a crash at any step leaves a secret on
/// disk that opens it.
package struct Rekey {
    private let site: KeychainSite
    private let unlocked: UnlockedKeychain

    /// Unlocks with the present secret, and tidies up after any earlier rekey that was cut short.
    package init(at site: KeychainSite) throws {
        // The lock is held until the process ends: two rekeys at once could discard each other's new key file.
        let folder = open(site.state.keychainFolder.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
        guard folder < 0 || flock(folder, LOCK_EX | LOCK_NB) == 0 else {
            throw KeychainError(.notAvailable, "another rekey is under way", hint: "wait for it to end")
        }
        self.site = site
        unlocked = try site.unlockFollowingRekey()
        try settleNextKeyFile(inForce: unlocked.secret, hasJustChanged: false)
    }

    package var presentKind: UnlockSecret.Kind { unlocked.secret.kind }

    /// The key in `file`, which is made if it does not exist. Without `file` it is a key that will take the
    /// key file's place. Either way the key is on disk before the keychain depends on it.
    package func newKey(in file: FilePath?) throws(Problem) -> UnlockSecret {
        let file = file ?? site.nextKeyFile
        if !file.exists { try file.createRandomSecret() }
        return try UnlockSecret(keyFile: file)
    }

    /// With `destroying`, it goes on even if some items cannot be kept under the new secret.
    package func change(to new: UnlockSecret, destroying: Bool) throws {
        let old = unlocked.secret
        // The agent is looked for only now, since one may have started while the new secret was being typed.
        try site.excludingAgentStarts {
            let service: any KeychainService = try site.agent() ?? site.session(on: unlocked.keychain)
            try service.perform(.rekey(from: old, to: new, destroying: destroying))
            try settleNextKeyFile(inForce: new, hasJustChanged: new.value != old.value)
        }
    }

    /// Moves the next key file into place if its key is in force, or deletes it if its key never can be.
    /// Until the secret changes the file is kept: the agent may yet carry out a rekey whose command has gone.
    private func settleNextKeyFile(inForce secret: UnlockSecret, hasJustChanged: Bool) throws(Problem) {
        let file = site.nextKeyFile
        guard file.exists else { return }
        let key = try UnlockSecret(keyFile: file).value

        func require(_ status: Int32, hint: String) throws(Problem) {
            guard status == 0 else {
                throw Problem("cannot tidy away \(file): \(SystemError.last)", hint: hint)
            }
        }
        if key == secret.value {
            let hint = "it holds the key in force: move it to \(site.keyFile)"
            try require(rename(file.text, site.keyFile.text), hint: hint)
        } else if hasJustChanged || key.count == 0 {
            try require(unlink(file.text), hint: "it is not in use: delete it")
        }
    }
}
