import EventLoop
import KeySource
import PKI
import Policy
import Support

/// What credentials need from the keychain, read once for each change to it.
final class KeychainCache: Sendable {
    let logins: any LoginStore
    private let source: any IdentitySource
    private let secrets = Renewables<String, String>(longestBackOff: retryInterval)
    private let identities = Renewables<String, Identity>(longestBackOff: retryInterval)
    private let storedLogins = Renewables<String, OAuthLogin?>(longestBackOff: retryInterval)
    /// These outlast a change to the keychain, as do the signatures that are under way.
    private let signingTurns = Guarded<[SignatureSettings.KeyLocation: SigningTurns]>([:])

    /// The keychain is local, so a failed read is tried again soon.
    private static let retryInterval = Duration.milliseconds(500)

    init(_ source: any IdentitySource, logins: any LoginStore) {
        self.source = source
        self.logins = logins
    }

    func secret(named name: String, on loop: EventLoop) async throws(Problem) -> String {
        try await read(secrets[name], on: loop) { [source] () throws(Problem) in
            try String(storedSecret: source.secret(named: name), named: name)
        }
    }

    func identity(named name: String, on loop: EventLoop) async throws(Problem) -> Identity {
        try await read(identities[name], on: loop) { [source] () throws(Problem) in
            try source.identity(named: name)
        }
    }

    func identity(ifNamed name: String?, on loop: EventLoop) async throws(Problem) -> Identity? {
        guard let name else { return nil }
        return try await identity(named: name, on: loop)
    }

    func turns(of key: SignatureSettings.KeyLocation) -> SigningTurns {
        signingTurns.withLock { all in
            let turns = all[key] ?? SigningTurns()
            all[key] = turns
            return turns
        }
    }

    func login(named name: String, on loop: EventLoop) async throws(Problem) -> OAuthLogin? {
        try await read(storedLogins[name], on: loop) { [logins] () throws(Problem) in
            try logins.login(named: name).map(OAuthLogin.init(stored:))
        }
    }

    func forget() {
        secrets.removeAll()
        identities.removeAll()
        storedLogins.removeAll()
    }

    private func read<Value>(
        _ slot: Renewable<Value>, on loop: EventLoop, by ask: @escaping @Sendable () throws(Problem) -> Value
    ) async throws(Problem) -> Value {
        try await slot.value(on: loop) { _ throws(RetryableFailure) in
            try await RetryableFailure.wrapping { () throws(Problem) in
                Perishable(value: try await WorkerPool.waiting.run(ask))
            }
        }
    }
}

extension String {
    static let secretSizeLimit = 16 << 10

    /// A keychain item's value as one line of text, without the byte order mark and the line ending that
    /// `echo` or an editor gave it.
    package init(storedSecret bytes: [UInt8], named name: String) throws(Problem) {
        func fault(_ what: String) -> Problem {
            Problem(
                "the keychain item \(name.quoted) \(what)",
                hint: "store it again as one line: pingate keychain set \(name)")
        }
        guard bytes.count <= Self.secretSizeLimit else { throw fault("is longer than 16 KiB") }
        let line = [UInt8](storedSecret: bytes)
        guard let text = String(validating: line, as: UTF8.self) else { throw fault("is not text") }
        guard text.printable.utf8.count == text.utf8.count else { throw fault("has a control character") }
        guard !text.trimmed.isEmpty else { throw fault("is empty") }
        self = text
    }
}
