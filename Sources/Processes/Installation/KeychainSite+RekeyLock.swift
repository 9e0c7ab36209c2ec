import Glibc
import Keychain
import Support

/// An agent that has unlocked but does not listen yet would miss a rekey, and be left with the old keys. So an
/// agent's start and a rekey take turns, by a lock on a file.
extension KeychainSite {
    func excludingRekeys<Value>(_ start: () throws -> Value) throws(Problem) -> Value {
        try asProblem { try holdingLock(LOCK_SH, awaiting: "a rekey", start) }
    }

    func excludingAgentStarts(_ rekey: () throws -> Void) throws {
        try holdingLock(LOCK_EX, awaiting: "a key agent that is starting", rekey)
    }

    private func holdingLock<Value>(_ mode: Int32, awaiting other: String, _ body: () throws -> Value)
        throws -> Value
    {
        let file = state.rekeyLock
        let descriptor = open(file.text, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0o600)
        // If the folder is missing or another user's, `body` fails to open the keychain, with a better error.
        guard descriptor >= 0 else { return try body() }
        defer { close(descriptor) }
        file.giveToOwnerOfFolder()
        let deadline = ContinuousClock.now + .seconds(45)
        while flock(descriptor, mode | LOCK_NB) != 0, errno == EWOULDBLOCK {
            guard ContinuousClock.now < deadline else {
                throw KeychainError(
                    .notAvailable, "\(other) is keeping the keychain busy", hint: "wait for it, or end it")
            }
            usleep(20_000)
        }
        return try body()
    }
}
