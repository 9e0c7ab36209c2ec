import Glibc
import Installation
import KeyAgent
import Keychain
import Policy
import Support

extension Configuration {
    /// A warning for each file under `ca`, `identities` and `secrets` that is missing, and each renewal that is
    /// failing. Throws if the keychain cannot be opened without asking, as in a CI job, which lacks the files too.
    func upkeepWarnings() throws -> [Problem] {
        guard !identities.isEmpty || !declaredFiles.isEmpty else { return [] }
        let keychain = try KeychainSite(self).unattendedService()
        let ofIdentities = identities.flatMap { identity in
            identity.files.compactMap { Self.warning(ifMissing: $0, for: identity.name, at: identity.place) }
        }
        let ofSecrets = secrets.compactMap { Self.warning(ifMissing: $0.file, for: $0.name, at: $0.place) }
        let ofAuthority = (authority?.files ?? []).compactMap {
            Self.warning(ifMissing: $0, for: "ca", at: SourceLine(file: file))
        }
        return ofAuthority + ofIdentities + ofSecrets
            + identities.compactMap { $0.renewalWarning(in: keychain) }
    }

    /// A file in a folder that is closed to this user may still be open to the gateway's.
    private static func warning(ifMissing file: FilePath, for name: String, at place: SourceLine) -> Problem?
    {
        guard !file.exists, errno != EACCES else { return nil }
        return Problem(
            "\(name.quoted) follows \(file), which does not exist", at: place,
            hint: "check the path, and whatever is meant to write the file")
    }
}

extension DeclaredIdentity {
    fileprivate func renewalWarning(in keychain: any KeychainService) -> Problem? {
        guard renewal != nil, let failure = try? keychain.renewalStanding(of: name).state.lastFailure else {
            return nil
        }
        return Problem("the renewal of \(name.quoted) is failing: \(failure)", at: place, hint: failure.hint)
    }
}
