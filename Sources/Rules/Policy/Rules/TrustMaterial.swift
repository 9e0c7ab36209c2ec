import PKI
import Support
import Trust

/// What all the rules of one configuration share.
final class TrustMaterial: Sendable {
    let logs: TransparencyLogs?
    private let bundle: Loaded<[UInt8]>?
    private let parsed = Guarded<Result<CertificatePool, Problem>?>(nil)

    init(logs: TransparencyLogs?, systemBundle: Loaded<[UInt8]>?) {
        self.logs = logs
        bundle = systemBundle
    }

    /// A damaged bundle trusts nothing.
    var systemRoots: CertificatePool { (try? parsedSystemRoots.get()) ?? CertificatePool([]) }

    /// Parsed on first use, because most commands never need them.
    var parsedSystemRoots: Result<CertificatePool, Problem> {
        parsed.withLock { parsed in
            if let parsed { return parsed }
            let result = Result { () throws(Problem) in
                guard let bundle else { return CertificatePool([]) }
                return CertificatePool(
                    try Certificate.all(in: bundle.contents, from: bundle.file), isSystem: true)
            }
            parsed = result
            return result
        }
    }
}
