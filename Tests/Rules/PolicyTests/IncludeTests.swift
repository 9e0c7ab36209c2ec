import Support
import TestSupport
import Testing

@testable import Policy

struct IncludeTests {
    private static let billing = """
        callers: {billing: {networks: 10.1.0.0/16}}
        credentials: {psp: {type: header, secret: psp/live}}
        hosts:
          a.test: {action: allow, callers: [billing, reports], credential: psp, anchors: root.pem}
        """

    @Test func eachTeamsFileAddsToTheWhole() throws {
        let configuration = try load(
            "include: [teams]\ndefaults: {action: deny}\nhosts: {a.test: {strict: true}}",
            files: [
                "teams/billing.yaml": Self.billing, "teams/root.pem": Issued.root("Root").certificate.pem,
                "teams/reports.yml":
                    "\u{FEFF}callers:\r\n  reports: {networks: 10.2.0.0/16}\r\ncredentials:\r\n",
                "teams/README.md": "Notes", "teams/old.yaml.txt": "hosts: {b.test: {action: allow}}",
            ])
        #expect(configuration.callers.names.map(\.text).sorted() == ["billing", "reports"])
        #expect(try configuration["a.test"].credentialNames == ["psp"])
        #expect(try configuration["a.test"].place(of: .action)?.description == "teams/billing.yaml:4")
        #expect(try configuration["a.test"][RuleKeys.strict])
        #expect(try configuration["b.test"].action == .deny)
        #expect(configuration.warns("teams/old.yaml.txt: passed over"))
        #expect(configuration.sources.paths.contains("teams"))
    }

    @Test(arguments: [
        ("hosts:\n  a.test: {identty: x}", "teams/a.yaml:2: \"identty\""),
        ("defaults: {action: allow}", "teams/a.yaml:1: an included file may not set \"defaults\""),
        ("include: more", "may not set \"include\""), ("host: {}", "did you mean \"hosts\""),
        ("", "teams/a.yaml: the included file is empty"), ("hosts: [", "not valid YAML"),
        ("callers: {own: {networks: 10.9.0.0/16}}", "already defined under `callers` at pingate.yaml:2"),
        ("hosts: {own.test: {action: allow}}", "differs from what pingate.yaml:3 says"),
    ])
    func anErrorNamesTheFile(text: String, words: String) {
        let main =
            "include: teams\ncallers: {own: {networks: 10.1.0.0/16}}\nhosts: {own.test: {action: deny}}"
        expectError(outcome(main, files: ["teams/a.yaml": text]), words)
    }

    @Test func whatIsIncludedMustExist() {
        expectError(outcome("include: teams"), "pingate.yaml:1: teams does not exist")
        expectError(outcome("include: teams/*.yaml"), "takes no wildcards")
    }
}
