import KeySource
import Keychain
import PKI
import Support

/// A keychain that takes requests: a `Session` on one that this process opened, or an `AgentClient`.
package protocol KeychainService: LoginStore {
    /// Returns the packed answer. It may block.
    func answer(_ request: Request) throws(KeychainError) -> Secret
}

extension KeychainService {
    /// For a request whose answer says only that it succeeded.
    package func perform(_ request: Request) throws(KeychainError) { _ = try answer(request) }

    package func ask<Value>(_ question: Question<Value>) throws(KeychainError) -> Value {
        let packed = try answer(question.request)
        do { return try Value(unpacking: packed) } catch {
            throw KeychainError(
                .badRequest, "the key agent's answer makes no sense", hint: "restart it from this pingate")
        }
    }

    package func items(matching query: Query) throws(KeychainError) -> [Attributes] { try ask(.list(query)) }

    package func login(named name: String) throws(Problem) -> [UInt8]? {
        try asProblem { try ask(.login(name)) }
    }

    package func replaceLogin(named name: String, _ old: [UInt8]?, with new: [UInt8]?) throws(Problem) -> Bool
    {
        try asProblem { try ask(.replaceLogin(name, old: old.map(Secret.init), new: new.map(Secret.init))) }
    }
}

extension KeychainService where Self: IdentitySource {
    package func identity(named name: String) throws(Problem) -> Identity {
        try identity(.identity(name), describedBy: .certificates(.identity(name)))
    }

    package func authority() throws(Problem) -> Identity {
        try identity(.authority, describedBy: .certificates(.authority))
    }

    package func authorityBundle() throws(Problem) -> String {
        try asProblem { try ask(.authorityRoots) }.compactMap(Certificate.init).map(\.pem).joined()
    }

    package func revision() throws(Problem) -> Int { try asProblem { try ask(.revision) } }
}

extension KeychainService {
    func identity(_ name: SignerName, describedBy question: Question<SignerDescription>) throws(Problem)
        -> Identity
    {
        let answer = try asProblem { try ask(question) }
        let chain = answer.chain.compactMap(Certificate.init)
        guard let certificate = chain.first, let key = PublicKey(der: answer.publicKey) else {
            throw chain.first?.keyObstacle
                ?? Problem("\(name) has no usable certificate", hint: "import it again")
        }
        let signer = DelegatedSigner(
            service: self, name: name, publicKey: key, encodedKey: answer.publicKey,
            canUsePSS: answer.canUsePSS)
        return Identity(certificate: certificate, issuers: Array(chain.dropFirst()), signer: signer)
    }
}

extension KeychainService where Self: SecretSource {
    package func secret(named name: String) throws(Problem) -> [UInt8] {
        try asProblem { try ask(.secret(name)) }
    }
}

/// Signs by asking the keychain, so that the private key never enters the proxy.
private struct DelegatedSigner: Signer {
    let service: any KeychainService
    let name: SignerName
    let publicKey: PublicKey
    let encodedKey: [UInt8]
    let canUsePSS: Bool

    func sign(_ message: [UInt8], using scheme: SignatureScheme) throws(Problem) -> [UInt8] {
        try asProblem { try service.ask(.sign(name, publicKey: encodedKey, scheme, message: message)) }
    }
}
