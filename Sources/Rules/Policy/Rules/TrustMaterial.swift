import PKI
import Support
import Trust

/// The system's roots and the Certificate Transparency logs, which all the rules of one configuration share.
final class TrustMaterial: Sendable {
    let logs: TransparencyLogs?
    private let systemBundle: LoadedFile<[UInt8]>?
    private let cachedRoots = Guarded<Result<CertificatePool, Problem>?>(nil)

    init(logs: TransparencyLogs? = nil, systemBundle: LoadedFile<[UInt8]>? = nil) {
        self.logs = logs
        self.systemBundle = systemBundle
    }

    /// While a reload is held back, the system's bundle may lose roots but not gain any.
    func restricted(by held: TrustMaterial) -> TrustMaterial {
        guard held.systemBundle != nil, held.systemBundle != systemBundle,
            case .success(let own) = systemRoots, case .success(let theirs) = held.systemRoots
        else { return self }
        let restricted = TrustMaterial(logs: logs)
        restricted.cachedRoots.withLock { $0 = .success(own.narrowed(to: [theirs])) }
        return restricted
    }

    /// A damaged system bundle trusts nothing.
    func certificates(of anchor: Anchor) -> CertificatePool {
        switch anchor {
        case .file(let loaded): loaded.contents
        case .system: (try? systemRoots.get()) ?? CertificatePool([])
        }
    }

    /// Parsed on first use, because most commands never need them.
    var systemRoots: Result<CertificatePool, Problem> {
        cachedRoots.withLock { cached in
            if let cached { return cached }
            let result = Result { () throws(Problem) in try parseSystemBundle() }
            cached = result
            return result
        }
    }

    private func parseSystemBundle() throws(Problem) -> CertificatePool {
        guard let systemBundle else { return CertificatePool([]) }
        return try CertificatePool(KeyFile(systemBundle.contents, from: systemBundle.file), isSystem: true)
    }
}
