import Testing
import Trust

@testable import Policy

@Suite struct SavedHeaderTests {
    static let value = "max-age=600; pin-sha256=\"\(base64(1))\"; pin-sha256=\"\(base64(2))\""
    static let header = "Public-Key-Pins: \(value)"

    @Test(arguments: [
        "Host: a.test\n\(header)", "\(header)\r\nHost: A.test:8443\r\n", "a.test\n\(header)",
        "# a.test\n\(header)",
        "https://a.test/login\n\(header)", "a.test: \(header)",
        "$ curl -I https://a.test/\nHTTP/2 301\nlocation: https://b.test/\n\(header.replacing("Public-Key-Pins", with: "public-key-pins"))",
        "* Connected\n> GET / HTTP/1.1\n> Host: a.test\n>\n< HTTP/1.1 200 OK\n< \(header)\n< Server: x",
        "Host: a.test\n\(header.replacing("; ", with: ";\n    "))",
    ])
    func findsTheHost(text: String) throws {
        let configuration = try load(pinFile: text)
        #expect(try configuration["a.test"].pins == PinSet(any: [pin(1), pin(2)]))
        #expect(try configuration["x.a.test"].pins == nil)
        #expect(configuration.rules.patternCount == 1)
    }

    @Test func theFilesNameCanBeTheHost() throws {
        #expect(try load(files: ["pins/a.test.hpkp": Self.header])["a.test"].pins != nil)
        expectError(outcome(files: ["pins/bank.txt": Self.header]), "pins/bank.txt:1", "which host")
    }

    @Test func readsSeveralHosts() throws {
        let configuration = try load(
            pinFile: """
                Host: a.test
                \(Self.header); includeSubDomains; report-uri="https://r.test/a;b"

                Host: x.a.test
                Public-Key-Pins-Report-Only: pin-sha256="\(base64(3))"
                """)
        #expect(try configuration["z.x.a.test"].pins == PinSet(any: [pin(1), pin(2)]))
        #expect(try configuration["x.a.test"].pins == PinSet(any: [pin(3)], enforce: false))
        #expect(configuration.monitoring.reportAddresses.map(\.url.text) == ["https://r.test/a;b"])
    }

    @Test(arguments: [
        header.replacing("600", with: "0"), header + "; max-age=5",
        header.replacing("max-age=600;", with: ""),
    ])
    func aHeaderThatABrowserDropsPinsNothing(text: String) throws {
        let configuration = try load(pinFile: "Host: a.test\n" + text)
        #expect(try configuration["a.test"].pins == nil)
        #expect(configuration.warns("max-age"))
    }

    @Test func anUndecodablePinIsAnError() {
        expectError(
            outcome(files: ["pins/a": "Host: a.test\n\(Self.header); pin-sha256=\"abc\""]), "pins/a:2", "abc")
    }

    @Test func aNativeFileMayMentionTheHeader() throws {
        #expect(
            try load(pinFile: "# From \(Self.header)\nhosts: {a.test: {pins: \(pin(3))}}")["a.test"].pins?.any
                == [pin(3)])
    }
}
