import KeyAgent
import Keychain
import PKI
import Support

/// An identity or a CA as commands show it.
struct IdentityReport: JSONRepresentable {
    let item: Attributes
    let chain: [Certificate]
    let key: PublicKey?

    init(_ item: Attributes) {
        self.item = item
        chain = item.certificates
        key = item.publicKey.flatMap(PublicKey.init(der:))
    }

    /// The identity in use comes before any key that awaits its certificate.
    static func all(named name: String?, in keychain: any KeychainService) throws(KeychainError)
        -> [IdentityReport]
    {
        let items = try keychain.items(matching: Query(.identity, name.map { [.label: $0] } ?? [:]))
        if let name, items.isEmpty {
            throw KeychainError(
                .itemNotFound, "the keychain has no identity \(name.quoted)",
                hint: "`pingate identity list` shows what it has")
        }
        return items.map(IdentityReport.init)
    }

    var algorithm: String {
        (key?.algorithm.description ?? "unknown") + (item.isInToken ? ", in a token" : "")
    }

    var json: JSON {
        let leaf = chain.first
        return [
            "name": item.name, "stage": item.stage, "subject": leaf?.subject, "issuer": leaf?.issuer,
            "alternative_names": leaf?.alternativeNames ?? [], "not_before": leaf?.notBefore,
            "not_after": leaf?.notAfter, "key": key?.algorithm.description, "pin": key?.pin,
            "in_token": item.isInToken, "exportable": item.isExportable, "protection": item.protection,
            "group": item.group, "chain": chain.map(\.pem),
        ]
    }

    var rows: [[String]] {
        let certificate: [[String]] =
            chain.first.map { leaf in
                [
                    ["subject", leaf.subject], ["issuer", leaf.issuer],
                    ["valid", "\(leaf.notBefore) to \(leaf.notAfter)"],
                ]
                    + leaf.alternativeNames.map { ["also named", $0] }
                    + chain.dropFirst().map { ["chain", $0.subject] }
            } ?? [["certificate", "none yet"]]
        return [["name", item.name + (item.stage == .current ? "" : " (\(item.stage ?? .pending))")]]
            + certificate + [
                ["key", algorithm + (item.isExportable ? ", exportable" : ", not exportable")],
                ["pin", key?.pin.description ?? "unknown"], ["protection", item.protection.description],
                ["group", item.group],
            ]
    }
}
