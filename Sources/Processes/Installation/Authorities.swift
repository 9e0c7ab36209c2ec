import Arguments
import Installation
import KeyAgent
import Keychain
import PKI
import Support

/// The CA that signs, and any that a rotation has put beside it.
struct Authorities: JSONRepresentable {
    private let all: [IdentityReport]

    init(in keychain: any KeychainService) throws(KeychainError) {
        all = try keychain.items(matching: Query(.authority)).map(IdentityReport.init)
        guard !all.isEmpty else {
            throw KeychainError(
                .itemNotFound, "this user can see no CA in the keychain",
                hint: "run this as the keychain's owner")
        }
    }

    /// What callers should trust: the top of each chain.
    var bundle: String { all.compactMap(\.chain.last).distinct.map(\.pem).joined() }

    var json: JSON { ["bundle": bundle, "authorities": all] }

    /// Takes one step of a rotation, then brings ca.pem up to date.
    static func step(_ request: Request, for invocation: Invocation, then advice: String) throws {
        let site = try invocation.site()
        let keychain = try site.service()
        try keychain.perform(request)
        let authorities = try Authorities(in: keychain)
        do {
            try site.authorityFile.replace(with: Array(authorities.bundle.utf8))
        } catch {
            Terminal.warning(
                Problem(
                    error.message, hint: "the step was taken; `pingate ca` prints what belongs in that file"))
        }
        guard !invocation.has(.json) else { return Terminal.print(json: authorities.json) }
        Terminal.print(
            table: authorities.all.map { [$0.item.stage?.rawValue ?? "", $0.chain.first?.subject ?? ""] })
        Terminal.note(advice)
    }
}
