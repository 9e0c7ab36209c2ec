import Foundation
import Support
import TestSupport
import Testing

/// `diff` and `check`, where there is no keychain.
struct ReviewTests {
    private let scratch: Scratch

    init() throws { scratch = try Scratch() }

    @Test func diffComparesTwoCheckoutsInEachFormat() throws {
        let root = try Issued.root("Root").certificate.pem
        for folder in ["old", "new"] {
            try scratch.write(
                "\(folder)/pingate.yaml", "include: teams\ndefaults: {action: deny, anchors: root.pem}")
            try scratch.write("\(folder)/root.pem", root)
            try scratch.write("\(folder)/teams/a.yaml", "hosts: {}")
        }
        #expect(try scratch.pingate("diff", "old", "new/pingate.yaml").status == 0)

        try scratch.write("new/teams/a.yaml", "hosts: {'**.a.test': {action: allow, identity: '<b>@all'}}")
        let text = try scratch.pingate("diff", "old", "new")
        #expect(text.status == 1)
        #expect(text.output.hasPrefix("Loosens:\n  any caller gains **.a.test (teams/a.yaml:1)\n"), "\(text)")
        let markdown = try scratch.pingate("diff", "old", "new", "--format", "markdown").output
        #expect(markdown.contains("- any caller gains the identity `<b>@all` for `**.a.test`"), "\(markdown)")
        let json = try scratch.pingate("diff", "new", "old", "--json").printedObject()
        #expect(json["loosens"] as? Bool == false)
        #expect(json["needs"] as? String == "nothing")

        try scratch.write("new/teams/a.yaml", "hosts: {a.test: {actoin: allow}}")
        let broken = try scratch.pingate("diff", "old", "new")
        #expect(broken.status == 2)
        #expect(broken.errors.contains("new/teams/a.yaml:1"))
    }

    @Test func diffSaysWhenAnAgentThatRunsByItselfMustReload() throws {
        try scratch.write("old.yaml", "keychain: {agent_socket: agent.sock}")
        try scratch.write(
            "new.yaml", "keychain: {agent_socket: agent.sock}\nhosts: {a.test: {identity: pay}}")
        let text = try scratch.pingate("diff", "old.yaml", "new.yaml").output
        #expect(text.hasSuffix("\nThe key agent needs \"pingate agent reload\", for the identity pay.\n"))
        let json = try scratch.pingate("diff", "old.yaml", "new.yaml", "--json").printedObject()
        #expect(json["needs"] as? String == "agent-reload")
    }

    @Test func aDeclaredIdentityNeedsNoList() throws {
        let declared = "identities: {payments: {certificate: a.crt, key: a.key}}\n"
        try scratch.write("pingate.yaml", declared + "hosts: {a.test: {identity: payments}}")
        #expect(try scratch.pingate("check", "--strict").status == 0)
        try scratch.write("pingate.yaml", declared + "hosts: {a.test: {identity: paymnts}}")
        let misspelt = try scratch.pingate("check", "--strict")
        #expect(misspelt.status == 1)
        #expect(misspelt.errors.contains("did you mean \"payments\"?"))
    }

    @Test func theListVouchesForPasswordsAndVaultsTokenToo() throws {
        try scratch.write(
            "pingate.yaml",
            """
            callers: {billing: {password: callers/biling}}
            identities: {payments: {renew: {vault: "https://vault.test/v1/pki/sign/a", token: vault/tokn}}}
            """)
        try scratch.write("names", "callers/billing\nvault/token\n")
        let outcome = try scratch.pingate("check", "--strict", "--names", "names")
        #expect(outcome.status == 1)
        #expect(outcome.errors.contains("did you mean \"callers/billing\"?"))
        #expect(outcome.errors.contains("did you mean \"vault/token\"?"))
    }

    @Test func strictCheckNeedsEveryNameVouchedFor() throws {
        try scratch.write(
            "pingate.yaml",
            "credentials: {psp: {type: header, secret: psp/live}}\nhosts: {a.test: {identity: payments}}")
        #expect(try scratch.pingate("check").status == 0)
        let blind = try scratch.pingate("check", "--strict")
        #expect(blind.status == 1)
        #expect(blind.output.contains("fails --strict"))

        try scratch.write("names", "\u{FEFF}# Ours\r\npayments\r\npsp/live  # the key\r\n")
        let listed = try scratch.pingate("check", "--strict", "--names", "names")
        #expect(listed.status == 0, "\(listed)")
        #expect(listed.errors.contains("not examined: that the identities are in the keychain"))

        try scratch.write("names", "payment\npsp/life")
        let misspelt = try scratch.pingate("check", "--strict", "--names", "names")
        #expect(misspelt.status == 1)
        #expect(misspelt.errors.contains("pingate.yaml:2: names does not list the identity \"payments\""))
        #expect(misspelt.errors.contains("did you mean \"psp/life\"?"))
    }
}
