import Arguments
import Installation
import KeyAgent
import Keychain
import Support

extension Command {
    static let authority = withKeychain(
        "ca", summary: "Print the CA certificates that callers should trust",
        example: "pingate ca > /srv/billing/pingate-ca.pem"
    ) { invocation in
        let authorities = try Authorities(in: try invocation.keychain())
        invocation.report(authorities.bundle.trimmed, authorities.json)
    }

    static let authorityRotate = withKeychain(
        "ca rotate", summary: "Add the next CA to ca.pem; the present one goes on signing",
        options: [.ownAuthority, .passwordFile, .keyPasswordFile, .keyChoice], example: "pingate ca rotate"
    ) { invocation in
        let next = try invocation.newAuthority()
        try invocation.takeRotationStep(
            .store(next.key, chain: next.chain.map(\.der), .authority, .pending),
            then: "Next: give every caller the new ca.pem, then run `pingate ca activate`.")
    }

    static let authorityActivate = withKeychain(
        "ca activate", summary: "Start signing with the next CA", example: "pingate ca activate"
    ) { invocation in
        try invocation.takeRotationStep(
            .activateAuthority,
            then: "Next: `pingate ca retire` takes the old CA out of ca.pem.")
    }

    static let authorityRetire = withKeychain(
        "ca retire", summary: "Drop the CA that is not signing, which ends or calls off a rotation",
        example: "pingate ca retire"
    ) { invocation in
        try invocation.takeRotationStep(
            .retireAuthority,
            then: "Give callers the new ca.pem, so that they stop trusting the other CA.")
    }
}

extension Invocation {
    /// Performs `request`, brings ca.pem up to date, and prints the CAs and what to do next.
    fileprivate func takeRotationStep(_ request: Request, then advice: String) throws {
        let site = try site()
        let keychain = try site.service()
        try keychain.perform(request)
        let authorities = try Authorities(in: keychain)
        do {
            try site.authorityFile.replace(with: Array(authorities.bundle.utf8))
        } catch {
            Terminal.warning(
                error.message, hint: "the step was taken; `pingate ca` prints what belongs in that file")
        }
        guard !has(.json) else { return Terminal.print(json: authorities.json) }
        Terminal.print(
            table: authorities.all.map { [$0.item.stage?.rawValue ?? "", $0.chain.first?.subject ?? ""] })
        Terminal.note(advice)
    }
}

extension Authorities {
    fileprivate var json: JSON { ["bundle": bundle, "authorities": all] }
}
