import Arguments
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
        options: [.ownAuthority, .passwordFile], example: "pingate ca rotate"
    ) { invocation in
        let next = try invocation.newAuthority()
        try Authorities.step(
            .store(next.key, chain: next.chain.map(\.der), .authority, .pending), for: invocation,
            then: "Next: give every caller the new ca.pem, then run `pingate ca activate`.")
    }

    static let authorityActivate = withKeychain(
        "ca activate", summary: "Start signing with the next CA", example: "pingate ca activate"
    ) { invocation in
        try Authorities.step(
            .activateAuthority, for: invocation,
            then: "Next: `pingate ca retire` takes the old CA out of ca.pem.")
    }

    static let authorityRetire = withKeychain(
        "ca retire", summary: "Drop the CA that is not signing, which ends or calls off a rotation",
        example: "pingate ca retire"
    ) { invocation in
        try Authorities.step(
            .retireAuthority, for: invocation,
            then: "Give callers the new ca.pem, so that they stop trusting the other CA.")
    }
}
