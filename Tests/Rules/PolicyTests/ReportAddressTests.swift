import Addresses
import Support
import Testing

@testable import Policy

struct ReportAddressTests {
    func android(_ uris: [String]) -> String {
        """
        <network-security-config><domain-config>
        <domain includeSubdomains="true">a.test</domain>
        <pin-set><pin digest="SHA-256">\(base64(1))</pin></pin-set>
        <trustkit-config enforcePinning="true">\(uris.map { "<report-uri>\($0)</report-uri>" }.joined())</trustkit-config>
        <domain-config><domain>nested.test</domain></domain-config>
        </domain-config></network-security-config>
        """
    }

    func urls(for host: String, in configuration: Configuration) throws -> [String] {
        configuration.reportAddresses(for: try Endpoint(parsing: host, defaultPort: 443)).map(\.url.text)
    }

    @Test func neverTheVendorsDefaultNorAnythingButHTTP() throws {
        let configuration = try load(
            pinFile: android([
                "https://Overmind.DataTheorem.com/trustkit/report", "file:///x", " https://r.test/a ",
            ]))
        #expect(try urls(for: "x.a.test", in: configuration) == ["https://r.test/a"])
        #expect(try urls(for: "nested.test", in: configuration) == ["https://r.test/a"])
        #expect(configuration.warns("TrustKit's default"))
        #expect(configuration.warns("not an http or https URL"))
    }

    @Test func aFileHearsOnlyOfHostsThatItsPinsGovern() throws {
        let files = ["pins/app.xml": android(["https://r.test/a"])]
        let configuration = try load("hosts: {own.a.test: {pins: {ca: [\"\(pin(2))\"]}}}", files: files)
        #expect(try urls(for: "own.a.test", in: configuration).isEmpty)
        #expect(try urls(for: "b.test", in: configuration).isEmpty)
        #expect(try urls(for: "a.test", in: load("monitoring: {reports: false}", files: files)).isEmpty)
    }
}
