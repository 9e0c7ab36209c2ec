import Keychain
import PKI

/// Finds the chains of many keys among many certificates, without comparing each key with each certificate.
struct ChainFinder {
    private let byKey: [Pin?: [Certificate]]
    private let possibleIssuers: [Certificate]

    init(among certificates: [Certificate]) {
        byKey = Dictionary(grouping: certificates) { $0.publicKey?.pin }
        // X.509 compares names without regard to case or spacing.
        func folded(_ name: String) -> String { name.lowercased().filter { !$0.isWhitespace } }
        let issuerNames = Set(certificates.filter { !$0.isSelfIssued }.map { folded($0.issuer) })
        possibleIssuers = certificates.filter { issuerNames.contains(folded($0.subject)) }
    }

    /// The key's own certificate first. Empty if it has none.
    func chain(for key: PublicKey) -> [Certificate] {
        Certificate.chain(for: key, among: byKey[key.pin, default: []] + possibleIssuers) ?? []
    }
}
