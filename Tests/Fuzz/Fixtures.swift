import Addresses
import COpenSSL
import PKI
import Support

@_silgen_name("__lsan_disable") private func pauseLeakCheck()
@_silgen_name("__lsan_enable") private func resumeLeakCheck()

/// For what a harness sets up for itself, which must not fail. It is exempt from the leak check, which cannot
/// follow a pointer that Swift has tagged, and so would report some values that a global still holds.
func fixture<Value>(_ make: () throws -> Value?) -> Value {
    pauseLeakCheck()
    defer { resumeLeakCheck() }
    do {
        guard let value = try make() else { preconditionFailure("a harness's fixture is missing") }
        return value
    } catch {
        preconditionFailure("a harness's fixture is stale: \(error)")
    }
}

let fixtureEndpoint: Endpoint = fixture { try Endpoint(parsing: "a.test:443") }
let fixtureTime = Timestamp(seconds: 1_800_000_000)

extension PrivateKey {
    /// An Ed25519 key that follows from its name, so that one run's inputs still fit the next run's keys.
    static func derived(from name: String) -> PrivateKey {
        fixture {
            let seed = Array(name.utf8).sha256
            return try EVP_PKEY_new_raw_private_key(NID_ED25519, nil, seed, seed.count).map {
                try PrivateKey(adopting: $0)
            }
        }
    }
}

extension Identity {
    static func root(named name: String) -> Identity {
        let key = PrivateKey.derived(from: name)
        let draft = CertificateDraft(
            commonName: name, role: .authority(pathLength: nil), key: key.publicKey,
            validity: (fixtureTime - .days(100))...(fixtureTime + .days(1000)))
        return Identity(certificate: fixture { try draft.selfSigned(with: key) }, issuers: [], signer: key)
    }

    func issue(_ name: String, as role: CertificateDraft.Role, to key: PublicKey, daysLeft: Int)
        -> Certificate
    {
        let draft = CertificateDraft(
            commonName: name, role: role, key: key,
            validity: (fixtureTime - .days(10))...(fixtureTime + .seconds(daysLeft * 86400)))
        return fixture { try draft.signed(by: self) }
    }
}
