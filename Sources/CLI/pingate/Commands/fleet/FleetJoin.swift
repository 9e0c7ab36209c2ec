import Arguments
import Installation
import Support

extension Command {
    static let fleetJoin = withKeychain(
        "fleet join",
        summary: "Set this machine up as a replica: the fleet's keychain, a device secret and ca.pem",
        example: "sudo pingate fleet join --config /etc/pingate/pingate.yaml"
    ) { invocation in
        let site = try invocation.site()
        try site.joinFleet()
        invocation.report("this machine has the fleet's keychain", ["ca": site.authorityFile])
        Terminal.note("Next: start the gateway.")
    }
}
