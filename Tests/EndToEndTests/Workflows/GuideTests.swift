import Foundation
import PKI
import Support
import TestSupport
import Testing

/// The README's steps and the guides, against a bank that has a private CA and asks for a client certificate.
struct GuideTests {
    private final class Partner {
        static let call = "pingate run -- curl -sS https://api.bank.example/balance"

        let reader: Reader
        let root: Issued
        private let lab: Lab
        private(set) var origin: Origin?

        /// Leaves in the lab what a bank would send: the identity, its password, the root and a backup CA.
        init(in lab: Lab, following page: String) throws {
            self.lab = lab
            reader = try Reader(of: page, in: lab)
            root = try Issued.root("Bank Root")
            let client = try root.issue("payments", as: .client)
            try lab.scratch.write("client.pem", client.chainPEM + client.keyPEM)
            try lab.scratch.write("bank.password", "from the bank\n")
            try lab.scratch.write("bank-root.pem", root.certificate.pem)
            try lab.scratch.write("bank-backup-ca.pem", root.intermediate("Bank Backup CA").certificate.pem)
            try lab.scratch.shell(
                "openssl pkcs12 -export -in client.pem -out bank.p12 -passout file:bank.password")
        }

        func serve(under issuer: Issued) throws {
            try origin?.kill()
            let server = try issuer.server("api.bank.example", "api.psp.example", "tracker.example")
            origin = try lab.origin(.init(serving: server, clientsFrom: root), port: reader.originPort)
        }

        /// A gateway that serves, with the identity, and with the bank's first CA pinned in `pins/bank.yaml`.
        func startPinned() throws {
            let issuer = try root.intermediate("Bank CA 1")
            try serve(under: issuer)
            try reader.succeed("pingate init")
            try reader.succeed("pingate identity import payments bank.p12 --password-file bank.password")
            try reader.write(
                "pingate.yaml",
                "defaults: {action: deny}\nhosts: {api.bank.example: {action: allow, identity: payments}}\n")
            try reader.write(
                "pins/bank.yaml",
                """
                hosts:
                  api.bank.example:
                    anchors: [../bank-root.pem]
                    pins:
                      ca:
                        - "\(issuer.certificate.pin)"  # Bank CA 1
                        - ../bank-backup-ca.pem

                """)
            try reader.succeed("pingate serve &")
            try reader.succeed(Self.call)
        }

        var clients: [String?] {
            get throws { try origin?.connections().filter { !$0.requests.isEmpty }.map(\.client) ?? [] }
        }
    }

    @Test func theReadmeLeadsToAFirstCall() async throws {
        try await Lab.run { lab in
            let bank = try Partner(in: lab, following: "README.md")
            try bank.serve(under: bank.root.intermediate("Bank CA 1"))
            try bank.reader.follow("Your first partner")
            #expect(try bank.clients == ["payments"])
            #expect(try bank.reader.succeed("pingate violations --json").isEmpty)
        }
    }

    @Test func theFirstPartnerEndsWithEnforcedPins() async throws {
        try await Lab.run { lab in
            let bank = try Partner(in: lab, following: "docs/guides/first-partner.md")
            try bank.serve(under: bank.root.intermediate("Bank CA 1"))
            for step in ["1. Set up", "2. Look at the bank", "3. Make a call"] {
                try bank.reader.follow(step)
            }
            #expect(try bank.clients == ["payments"])
            try bank.reader.awaitOutput("api.bank.example", from: "pingate pins chains")
            try bank.reader.follow("4. Enforce the pins")

            let nextPartner = "pingate probe api.psp.example --identity payments --save certs >> pingate.yaml"
            try bank.reader.succeed(nextPartner)
            #expect(try bank.reader.succeed("pingate check").contains("2 host patterns"))
            let rules = try bank.reader.read("pingate.yaml")
            #expect(try bank.reader.type(nextPartner).errors.contains("has an entry for api.psp.example"))
            let misspelt = "pingate probe tracker.example --identity paymnts --save certs >> pingate.yaml"
            #expect(try bank.reader.type(misspelt).status == 2)
            #expect(try bank.reader.read("pingate.yaml") == rules)
        }
    }

    @Test func theLearnedListKeepsEveryCallThatWasMeant() async throws {
        try await Lab.run { lab in
            let bank = try Partner(in: lab, following: "docs/guides/default-deny.md")
            let reader = bank.reader
            try bank.serve(under: bank.root.intermediate("Bank CA 1"))
            try reader.succeed("pingate init")
            try reader.succeed("pingate identity import payments bank.p12 --password-file bank.password")
            try reader.write(
                "pingate.yaml",
                """
                callers: {billing: {networks: 127.0.0.1}, reports: {networks: 127.0.0.2}}
                defaults:
                  action: allow
                  anchors: bank-root.pem
                  identity: payments

                """)
            func call(_ host: String, from address: String) throws -> Bool {
                let curl = "curl -fsS --interface \(address) --cacert ca.pem -x \(reader.proxy)"
                return try reader.type("\(curl) https://\(host)/").status == 0
            }
            let meant = [
                ("api.bank.example", "127.0.0.1"), ("api.psp.example", "127.0.0.1"),
                ("api.psp.example", "127.0.0.2"),
            ]
            try reader.follow("1. Report")
            #expect(try reader.type("pingate rules learn").status == 1)
            try reader.succeed("pingate serve &")
            for (host, address) in meant { #expect(try call(host, from: address)) }
            #expect(try call("tracker.example", from: "127.0.0.2"))
            try reader.awaitOutput("tracker.example", from: "pingate usage")
            try reader.follow("2. Learn")
            try reader.follow("3. Include the list")
            try reader.awaitReloads(1)
            try reader.follow("4. Deny")
            try reader.awaitReloads(2)

            #expect(try !call("tracker.example", from: "127.0.0.2"))
            #expect(try !call("api.bank.example", from: "127.0.0.2"))
            #expect(try bank.origin?.requests().count == 4)
            for (host, address) in meant { #expect(try call(host, from: address)) }
        }
    }

    @Test func aRotatedCAAndANewRootAreEachMendedWithOneCommand() async throws {
        try await Lab.run { lab in
            let bank = try Partner(in: lab, following: "docs/guides/pin-incident.md")
            let reader = bank.reader
            try bank.startPinned()
            let newRoot = try Issued.root("Bank Root 2")
            try lab.scratch.write("bank-root-2.pem", newRoot.certificate.pem)
            let incidents = [
                (
                    try bank.root.intermediate("Bank CA 2"), "pin-mismatch",
                    ["1. See what was refused", "3. Accept it"]
                ),
                (try newRoot.intermediate("Bank CA 3"), "untrusted-root", ["A new root"]),
            ]
            for (number, (issuer, kind, steps)) in zip(1..., incidents) {
                try bank.serve(under: issuer)
                #expect(try reader.type(Partner.call).status != 0)
                #expect(try bank.origin?.sawNothing() == true)
                try reader.awaitOutput(kind, from: "pingate violations --limit 1")
                for step in steps { try reader.follow(step) }
                try reader.awaitReloads(number)
                try reader.follow("4. Check")
                #expect(try bank.clients == ["payments"])
            }
            #expect(try reader.read("pins/bank.yaml").contains("  # Bank CA 1\n"))
            #expect(reader.gateway?.errors.ranges(of: "\"serving\"").count == 1)
        }
    }

    @Test func theChecksForAPullRequestNeedNoKeychainAndNoJournal() async throws {
        try await Lab.run { lab in
            let bank = try Partner(in: lab, following: "docs/guides/ci-checks.md")
            let reader = bank.reader
            try bank.startPinned()
            try reader.awaitOutput("api.bank.example", from: "pingate pins chains")
            try reader.follow("1. Export what CI lacks")
            try reader.succeed("mkdir repo; cp -r ci pins bank-root.pem bank-backup-ca.pem repo; cd repo")
            try reader.follow("2. Give each team its file")
            try reader.succeed(
                "git init -qb main; git add .; git -c user.name=A -c user.email=a@a.test commit -qm A")
            let rules = try reader.read("teams/billing.yaml")
            try reader.write(
                "teams/billing.yaml", rules.replacing("callers: [billing]", with: "callers: any"))
            try reader.follow("3. Check each pull request")
            try reader.follow("4. Read the difference")
            #expect(try reader.read("diff.md").hasPrefix("### Loosens"))

            try reader.write(
                "teams/billing.yaml", rules.replacing("identity: payments", with: "identity: paymnts"))
            #expect(try reader.type("pingate check --strict --names ci/names.txt").status == 1)
            try reader.succeed("sed -i '/Bank CA 1/d' pins/bank.yaml")
            #expect(try reader.type("pingate pins test --strict --chains ci/chains.jsonl").status == 1)
        }
    }
}
