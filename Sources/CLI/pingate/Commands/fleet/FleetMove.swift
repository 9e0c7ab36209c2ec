import Arguments
import Confinement
import Database
import Installation
import Journal
import Keychain
import Policy
import Support

extension Command {
    static let fleetMove = withKeychain(
        "fleet move", summary: "Copy this gateway's keychain and journal to the database that a fleet shares",
        example: "pingate fleet move"
    ) { invocation in
        let site = try invocation.site()
        guard let database = site.settings.database else {
            throw Problem(
                "there is no `database` to move to", at: SourceLine(file: site.config),
                hint: "add database: {url: \"postgres://pingate@db/pingate\", password_file: db-password}")
        }
        // What it stored from now on, such as a new refresh token, would be lost when it joined.
        guard try site.agent() == nil || ConfinementState.ofRunning(.fleet, in: site.state) != nil else {
            throw Problem(
                "this gateway is running without the database", hint: "stop it, move, and start it again")
        }
        let server = try PostgresServer(database)
        var alone = site.settings
        alone.database = nil
        let keychain = try KeychainSite(config: site.config, state: site.state, settings: alone).unlock()
            .keychain
        let kept = try keychain.share(through: try PostgresStore(on: server)).map(\.name).sorted()
        try FleetJournal(state: site.state, server: server).exchange()
        for name in kept { Terminal.note("\(name.quoted) is for this device only, and stays here.") }
        invocation.report("the database has this keychain and journal", ["kept_here": kept])
        Terminal.note("Next: run `pingate serve` here, and elsewhere with the same configuration and key.")
    }
}
