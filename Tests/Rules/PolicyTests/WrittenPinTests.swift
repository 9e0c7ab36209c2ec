import PKI
import Support
import TestSupport
import Testing

@testable import Policy

@Suite struct WrittenPinTests {
    func yaml(_ pins: String) -> String { "hosts:\n  a.test:\n    pins: \(pins)" }

    /// Among 300 pins, some begin with a slash and many hold `+` or `/`.
    @Test func readsEverySpelling() throws {
        for expected in (0..<300).map(pin) {
            let text = expected.digest.base64
            let hex = expected.digest.hex
            let colons = expected.digest.map { [$0].hex.uppercased() }.joined(separator: ":")
            let spellings = [
                "sha256/\(text)", "sha256//\(text)", "SHA256/\(text)", "pin-sha256=\"\(text)\"", text, hex,
                colons,
                "sha256/\(text.dropLast())", "sha256//\(text.dropLast())", String(text.dropLast()),
                "sha256:\(hex)",
                "SHA2-256(stdin)= \(hex)", text.replacing("+", with: "-").replacing("/", with: "_"),
            ]
            for spelling in spellings { #expect(try Pin.written(spelling) == expected, "\(spelling)") }
        }
    }

    @Test func takesLinesAsToolsPrintThem() throws {
        for expected in (0..<20).map(pin) {
            let text = expected.digest.base64
            let hex = expected.digest.hex
            let lines = [
                "sha256/\(text): CN=Issuing CA,O=Bank; Ltd", "SHA2-256(key.der)= \(hex)",
                "SHA256 (a b) = \(hex)",
                "\(hex)  -", "\(hex) *stdin", "*  public key hash: sha256//\(text)", "pin-sha256:\(text)",
                "Pin SHA256: \(text)", "<pin digest=\"SHA-256\">\(text)</pin>", "@\"\(text)\",", "b'\(text)'",
                "3 1 1 \(hex.prefix(56)) \(hex.suffix(8))", "_443._tcp.a.test. 300\tIN\tTLSA\t3 1 1 \(hex)",
                "<string>\(text)</string>",
                "kTSKPublicKeyHashes: @[@\"\(text)\"] // You will also need to configure a backup pin",
            ]
            for line in lines {
                #expect(try load(yaml(line.json.text))["a.test"].pins?.any == [expected], "\(line)")
            }
        }
        let chain = "\(pin(1)): CN=a.test\n\(pin(2)): CN=Root\n"
        #expect(try load(yaml(chain.json.text))["a.test"].pins?.any == [pin(1), pin(2)])
        // Folded into one line, the second pin must not pass for part of the first one's subject.
        #expect(outcome(yaml(chain.replacing("\n", with: " ").json.text)).configuration == nil)
    }

    @Test func takesOneValueAListOrCurlsSemicolons() throws {
        #expect(try load(yaml("{ca: \(pin(1))}"))["a.test"].pins?.ca == [pin(1)])
        #expect(try load(yaml("[\(pin(1)), \(pin(2)), \(pin(1))]"))["a.test"].pins?.any == [pin(1), pin(2)])
        let curl = "{leaf: 'sha256//\(base64(1));sha256//\(base64(2))'}"
        #expect(try load(yaml(curl))["a.test"].pins?.leaf == [pin(1), pin(2)])
    }

    @Test(arguments: [
        ("sha1/2jmj7l5rSw0yVb/vlWAYkK/YBwk=", "SHA-1"), ("2jmj7l5rSw0yVb/vlWAYkK/YBwk=", "SHA-1"),
        ("da39a3ee5e6b4b0d3255bfef95601890afd80709", "SHA-1"),
        ("sha256/AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=", "placeholder"),
        ("sha256/BBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBB=", "placeholder"),
        ("CERTIFICATE_PIN_HERE", "placeholder"), ("sha256/…", "placeholder"),
        ("sha256/<base64>", "placeholder"),
        ("sha256/47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=", "empty input"),
        ("sha256/\(base64(1).dropFirst(4))", "29 bytes"), ("SHA256 Fingerprint=AB:CD", "whole certificate"),
        ("certs/your_bank.pem", "does not exist"), ("3 0 1 \(pin(1).digest.hex)", "TLSA record is no pin"),
        ("_443._tcp.a.test. IN TLSA 3 0 1 \(pin(1).digest.hex)", "TLSA record is no pin"),
    ])
    func refusesByName(text: String, words: String) {
        expectError(outcome(yaml("{ca: ['\(text)']}")), "pingate.yaml:3", words)
    }

    @Test(arguments: ["", "{}", "[]", "{ca: []}", "{expires: 2030-01-01}", "{ca: \(pin(1)), leaf: }"])
    func pinsWithoutAPinAreAnError(text: String) { expectError(outcome(yaml(text)), "holds no pin") }

    @Test func readsCertificatesKeysAndRequestsInBothEncodings() throws {
        let scratch = try Scratch()
        let leaf = try Issued.root("Root").server("a.test", key: .rsa(bits: 2048))
        try scratch.write("key.pem", leaf.keyPEM)
        try scratch.write("cert.pem", leaf.certificate.pem)
        try scratch.shell(
            """
            for form in PEM DER; do
                openssl x509 -in cert.pem -outform $form -out cert.$form
                openssl pkey -in key.pem -pubout -outform $form -out public.$form
                openssl rsa -in key.pem -RSAPublicKey_out -outform $form -out pkcs1.$form
                openssl req -new -key key.pem -subj /CN=a -outform $form -out request.$form
            done
            """)
        for file in try scratch.path.children() {
            #expect(
                try PinnedKey.all(in: KeyFile(reading: file)).map(\.pin) == [leaf.certificate.pin], "\(file)")
        }
    }

    @Test func takesFromAChainWhatFitsThePosition() throws {
        let issuer = try Issued.root("Root").intermediate("Issuer")
        let leaf = try issuer.server("a.test")
        let files = ["chain.pem": leaf.chainPEM, "leaf.pem": leaf.certificate.pem]
        let pins = try load(yaml("{leaf: chain.pem, ca: chain.pem, any: chain.pem}"), files: files)["a.test"]
            .pins
        #expect(pins?.leaf == [leaf.certificate.pin])
        #expect(pins?.ca == [issuer.certificate.pin])
        #expect(pins?.any.count == 2)
        #expect(try load(yaml("{ca: leaf.pem}"), files: files).warns("not a CA's"))
        let inline = "{leaf: \(leaf.certificate.pem.json.text)}"
        #expect(try load(yaml(inline))["a.test"].pins?.leaf == [leaf.certificate.pin])
    }

    @Test(arguments: [
        "2027-06-30", "2027/6/30", "2027.06.30", "20270630", "30/06/2027", "6/30/2027", "30.6.2027",
        "30 June 2027",
        "Jun 30, 2027", "June 30th, 2027", "30-Jun-2027", "2027-06-30T12:00:00Z", "2027-06-30 00:00:00",
        "Jun 30 23:59:59 2027 GMT",
    ])
    func readsAnUnambiguousDate(text: String) throws {
        #expect(try CalendarDay(written: text).description == "2027-06-30")
    }

    @Test(arguments: [("01/02/2027", "could be"), ("2027-02-30", "not a date"), ("30/06/27", "not a date")])
    func refusesOtherDates(text: String, words: String) {
        expectError(outcome(yaml("{ca: \(pin(1)), expires: \(text)}")), "pingate.yaml:3", words, "YYYY-MM-DD")
    }
}
