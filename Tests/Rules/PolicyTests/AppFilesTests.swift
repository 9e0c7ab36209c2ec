import PKI
import Support
import TestSupport
import Testing
import Trust

@testable import Policy

/// What comes of putting all of an app's files into `pins/`.
@Suite struct AppFilesTests {
    private func androidFile(_ pins: String) -> String {
        android("<domain-config><domain>a.test</domain>\(pins)</domain-config>")
    }

    private func iOSFile(_ numbers: Int...) -> String {
        let pins = ["NSPinnedCAIdentities": numbers.map { ["SPKI-SHA256-BASE64": base64($0)] }]
        return plist(["NSAppTransportSecurity": ["NSPinnedDomains": ["a.test": pins]]])
    }

    @Test(arguments: ["pins/a.xml", "pins/z.xml"])
    func theStricterPlatformAppliesInEitherOrder(name: String) throws {
        let same = try load(files: [name: androidFile(pinSet(1, 2)), "pins/m.plist": iOSFile(2, 1)])
        #expect(try same["a.test"].pins == PinSet(ca: [pin(2), pin(1)]))
        #expect(!same.warns("is stricter"))

        let expiring = androidFile(pinSet(1, 2, attributes: "expiration=\"2030-01-01\""))
        let differing = try load(files: [name: expiring, "pins/m.plist": iOSFile(2, 1)])
        #expect(try differing["a.test"].pins == PinSet(ca: [pin(2), pin(1)]))
        #expect(differing.warns("is stricter"))
    }

    @Test func otherKeysAndNativeFilesStillDisagree() {
        let android = androidFile(pinSet(1, 2))
        expectError(outcome(files: ["pins/a.xml": android, "pins/b.plist": iOSFile(1, 3)]), "differs from")
        let native = "hosts: {a.test: {pins: {ca: [\(pin(1)), \(pin(2))]}}}"
        expectError(outcome(native, files: ["pins/a.xml": android]), "differs from")
    }

    @Test func otherResourcesArePassedOverButNotAMisspeltConfiguration() throws {
        var files = ["xml/config.xml": androidFile(pinSet(1, 2)), "xml/keys.xml": "<Keyboard/>"]
        let configuration = try load("pin_files: [xml]", files: files)
        #expect(try configuration["a.test"].pins?.any == [pin(1), pin(2)])
        #expect(configuration.warns("keys.xml:1: passed over"))

        files["xml/config.xml"] = androidFile(pinSet(1, 2)).replacing("security-config", with: "config")
        expectError(outcome("pin_files: [xml]", files: files), "is not a pin file")
        expectError(outcome(files: ["pins/page.xml": "<html/>"]), "is not a pin file")
    }

    @Test func whatAnAnchorFileAlsoHoldsIsNamed() throws {
        let root = try Issued.root("Root").certificate.pem
        let files = ["ca.pem": PEMBlock(label: "X509 CRL", der: [1]).text + root]
        #expect(try load("defaults: {anchors: ca.pem}", files: files).warns("ca.pem:1: passed over"))
        #expect(try load("defaults: {pins: ca.pem}", files: files).warns("X509 CRL"))
    }
}
