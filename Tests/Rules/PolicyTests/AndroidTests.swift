import Support
import TestSupport
import Testing
import Trust

@testable import Policy

@Suite struct AndroidTests {
    func config(_ domain: String, _ body: String = "", attributes: String = "") -> String {
        "<domain-config \(attributes)><domain includeSubdomains='true'>\(domain)</domain>\(body)</domain-config>"
    }

    func anchors(_ sources: String...) -> String {
        "<trust-anchors>" + sources.map { "<certificates \($0)/>" }.joined() + "</trust-anchors>"
    }

    @Test func inheritanceFollowsNestingAndNotNames() throws {
        let outer = config(
            "a.test", pinSet(1) + config("Other.test"), attributes: "cleartextTrafficPermitted='true'")
        let configuration = try load(pinFile: android(outer + config("x.a.test")))
        #expect(try configuration["other.test"].pins?.any == [pin(1)])
        #expect(try configuration["other.test"].transport.allowsCleartext)
        #expect(try configuration["z.y.a.test"].pins?.any == [pin(1)])
        #expect(try configuration["y.x.a.test"].pins == nil)
        #expect(try !configuration["x.a.test"].transport.allowsCleartext)
    }

    @Test func aSiblingCancelsNothingFromOtherFiles() throws {
        let file = android(config("a.test", pinSet(1)) + config("x.a.test"))
        let configuration = try load(pinFile: file, beside: "hosts: {'**.test': {pins: \(pin(2))}}")
        #expect(try configuration["x.a.test"].pins?.any == [pin(2)])
    }

    @Test func baseConfigReachesEntriesButYieldsToDefaults() throws {
        let file = android(config("a.test") + "<base-config cleartextTrafficPermitted='true'/>")
        #expect(try load(pinFile: file)["a.test"].transport.allowsCleartext)
        #expect(try load(pinFile: file).warns("every host"))
        #expect(
            try !load(pinFile: file, beside: Configuration.starterText)["a.test"].transport.allowsCleartext)
        let other = android("<base-config cleartextTrafficPermitted='false'/>")
        expectError(outcome(files: ["pins/a": file, "pins/b": other]), "pins/a:2", "pins/b:2", "`defaults`")
    }

    @Test func rawAnchorsAreBesideTheFilesFolder() throws {
        let scratch = try Scratch()
        let root = try Issued.root("Root")
        try scratch.write("pins/res/raw/bank.cer", bytes: root.certificate.der)
        let entries =
            config("a.test", anchors("src='@raw/bank'"))
            + config("b.test", anchors("src='@raw/gone'", "src='user'"))
        try scratch.write("pins/res/xml/config.xml", android(entries))
        let configuration = try Configuration.load(scratch.write("pingate.yaml", ""))
        #expect(try configuration["a.test"].trust.anchors.flatMap(\.certificates) == [root.certificate])
        #expect(try configuration["b.test"].trust.anchors.isEmpty)
        #expect(configuration.warns("\"@raw/gone\" is not in"))
    }

    @Test func pinsStayEnforcedUnlessEveryAnchorOverridesThem() throws {
        let some = anchors("src='system'", "src='user' overridePins='true'")
        #expect(
            try load(pinFile: android(config("a.test", pinSet(1) + some)))["a.test"].pins?.enforce == true)
        let base = "<base-config>\(anchors("src='system' overridePins='true'"))</base-config>"
        #expect(
            try load(pinFile: android(base + config("a.test", pinSet(1))))["a.test"].pins?.enforce == false)
    }

    @Test func warnsOfWhatAndroidIgnores() throws {
        let entries = [
            config("a.test:8443", pinSet(1)), config("*.b.test", pinSet(1)), config("c.test", "<pinset/>"),
            config(
                "d.test", "<certificateTransparency enabled='true'/>",
                attributes: "android:cleartextTrafficPermitted='true'"),
        ]
        let configuration = try load(pinFile: android(entries.joined(separator: "\n")))
        let expected = [
            "a.test:8443", "wildcard", "did you mean pin-set", "list of logs", "did you mean cleartext",
        ]
        #expect(expected.filter { !configuration.warns($0) }.isEmpty)
        #expect(try configuration["a.test:8443"].pins == nil)
        #expect(try !configuration["d.test"].transport.allowsCleartext)
    }

    @Test func refusesWhatAndroidRefuses() {
        let cases = [
            (config("a.test") + config("A.test"), "repeated"), ("<domain-config/>", "no <domain>"),
            (config("a.test", pinSet(1) + pinSet(2)), "second <pin-set>"),
            ("<base-config/><base-config/>", "second"),
            (config("a.test", pinSet(1, attributes: "expiration='1/2/2030'")), "not a date"),
            (config("a.test", pinSet(1).replacing("SHA-256", with: "sha256")), "digest"),
            (config("a.test", pinSet(1).replacing(base64(1), with: "\(pin(1))")), "remove the sha256/"),
            ("<base-config>\(pinSet(1))</base-config>", "not allowed"),
            (config("a.test", anchors("")), "not a source"),
        ]
        for (body, words) in cases {
            expectError(outcome(files: ["pins/a": android(body)]), "pins/a:2", words)
        }
    }
}
