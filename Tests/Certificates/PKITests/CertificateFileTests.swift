import PKI
import Support
import TestSupport
import Testing

struct CertificateFileTests {
    let chain: [Certificate]
    let pem: String

    init() throws {
        chain = try Issued.root("Root").intermediate("Issuing").server("a.test").chain
        pem = chain.map(\.pem).joined()
    }

    @Test func aFileReadsTheSameHoweverItWasSaved() throws {
        let lines = pem.split(separator: "\n")
        let texts = [
            pem, "\u{FEFF}" + pem, pem.trimmed, lines.joined(separator: "\r\n"),
            lines.joined(separator: "\r"),
            lines.joined(separator: " "), lines.joined(), lines.joined(separator: " \t\n\n"),
            lines.map { "    \($0)" }.joined(separator: "\n"),
            chain.map { "Bag Attributes\n  friendlyName: Zürich\nsubject=\($0.subject)\n\($0.pem)" }.joined()
                + "---\n",
            "\"\(pem.utf8.base64)\"\n",
            try Issued.root("Key").keyPEM + pem, pem.utf8.base64, pem.json.text, pem.json.text.json.text,
            lines.joined(separator: #"\r\n"#).replacing("/", with: #"\/"#).replacing("+", with: #"\u002B"#),
        ]
        let units = Array(("\u{FEFF}" + lines.joined(separator: "\r\n")).utf16)
        let littleEndian: [UInt8] = units.flatMap { [UInt8($0 & 0xFF), UInt8($0 >> 8)] }
        let bigEndian: [UInt8] = units.flatMap { [UInt8($0 >> 8), UInt8($0 & 0xFF)] }
        let latin1: [UInt8] = [0x23, 0x20, 0xE9, 0x0A] + pem.utf8
        let joined: [UInt8] = chain.flatMap(\.der)
        let encodings: [[UInt8]] = [
            littleEndian, bigEndian, latin1, joined + [0x0A], Array(joined.base64.utf8),
        ]
        for (index, bytes) in (texts.map { Array($0.utf8) } + encodings).enumerated() {
            #expect(try Certificate.all(in: bytes, from: "chain.pem") == chain, "variant \(index)")
        }
    }

    @Test func whatOpenSSLWritesIsRead() throws {
        let scratch = try Scratch()
        try scratch.write("chain.pem", pem)
        try scratch.shell(
            """
            openssl x509 -in chain.pem -outform DER -out leaf.der
            openssl x509 -in chain.pem -text -out leaf.txt
            openssl crl2pkcs7 -nocrl -certfile chain.pem -out chain.p7b
            openssl crl2pkcs7 -nocrl -certfile chain.pem -outform DER -out chain.p7c
            openssl x509 -in chain.pem -addtrust serverAuth -out trusted.pem
            openssl pkcs12 -export -nokeys -in chain.pem -passout pass: -out open.p12
            keytool -importcert -noprompt -file leaf.der -keystore java.p12 -storepass changeit 2>&1
            """)
        for name in ["leaf.der", "leaf.txt", "trusted.pem", "java.p12"] {
            #expect(try Certificate.all(inFile: scratch[name]) == [chain[0]])
        }
        for name in ["chain.p7b", "chain.p7c", "open.p12"] {
            #expect(try Set(Certificate.all(inFile: scratch[name])) == Set(chain))
        }
        #expect(try scratch.shell("openssl x509 -in chain.pem") == chain[0].pem)
    }

    @Test func whatIsPassedOverIsNamedWithItsLine() throws {
        let first = chain[0].pem
        let leftovers = [
            "commented out": chain[1].pem.split(separator: "\n").map { "# \($0)\n" }.joined(),
            "BEGIN line is damaged": String(chain[1].pem.dropFirst()),
            "DH PARAMETERS": PEMBlock(label: "DH PARAMETERS", der: [1]).text,
        ]
        for (words, text) in leftovers {
            let file = try KeyFile(Array((first + text).utf8), from: "a.pem")
            #expect(try file.certificates() == [chain[0]])
            let warnings = file.entriesBesidesCertificates.map(\.passedOver)
            #expect(warnings.count == 1)
            #expect(warnings.first?.message.contains(words) == true)
            #expect(warnings.first?.place?.line ?? 0 > first.count { $0 == "\n" })
        }
    }

    @Test func aCertificateOutsideAnyBlockIsNotSkippedInSilence() throws {
        let first = Array(chain[0].pem.utf8)
        let texts = [
            chain[1].pem.replacing("-----", with: "----"), chain[1].pem.replacing("-----", with: "——-"),
            chain[1].der.base64, chain[1].pem.utf8.base64,
        ]
        for stray in texts.map({ Array($0.utf8) }) + [chain[1].der] {
            for bytes in [first + stray, first + stray + [0x0A] + first] {
                let warnings = try KeyFile(bytes, from: "a.pem").entriesBesidesCertificates.map(\.passedOver)
                #expect(warnings.map(\.message) == ["passed over data with no proper BEGIN and END lines"])
            }
        }
    }

    @Test func notesAroundTheBlocksDrawNoWarning() throws {
        let scratch = try Scratch()
        try scratch.write("chain.pem", pem)
        let notes = "# \(chain[0].pin)\n# \(chain[0].der.sha256.hex)\n"
        let text = try notes + scratch.shell("openssl x509 -in chain.pem -text -fingerprint -sha256")
        #expect(try KeyFile(Array(text.utf8), from: "a.pem").entriesBesidesCertificates.isEmpty)
    }

    @Test(arguments: [("JKS", [0xFE, 0xED, 0xFE, 0xED]), ("JCEKS", [0xCE, 0xCE, 0xCE, 0xCE] as [UInt8])])
    func aJavaStoreIsNamedWithItsRemedy(format: String, magic: [UInt8]) {
        let problem = #expect(throws: Problem.self) { try KeyFile(magic + [0, 0, 0, 2], from: "store") }
        #expect(problem?.hint?.contains("keytool -importkeystore") == true)
        #expect(problem?.hint?.contains("-srcstoretype \(format)") == true)
    }

    @Test func damageIsReportedAtItsBlock() throws {
        let first = chain[0].pem
        let line = first.count { $0 == "\n" } + 1
        let damaged = [
            String(chain[1].pem.dropLast(40)), chain[1].pem.replacing("MII", with: "M*I", maxReplacements: 1),
            PEMBlock(label: "CERTIFICATE", der: chain[1].der.dropLast()).text,
            PEMBlock(label: "CERTIFICATE", der: chain[1].der + [0]).text,
        ]
        for second in damaged {
            let problem = #expect(throws: Problem.self) {
                try Certificate.all(in: Array((first + second).utf8), from: "a.pem")
            }
            #expect(problem?.place == SourceLine(file: "a.pem", line: line))
            #expect(problem?.hint != nil)
        }
    }

    @Test func aFileWithoutCertificatesIsRefused() throws {
        for bytes: [UInt8] in [
            [], [0], Array("<html>".utf8), Array(try Issued.root("Key").keyPEM.utf8),
            Array(chain[0].der.dropLast()),
        ] {
            let problem = #expect(throws: Problem.self) { try Certificate.all(in: bytes, from: "a.pem") }
            #expect(problem?.message == "the file holds no certificate")
        }
    }

    @Test func blocksSurviveARoundTrip() throws {
        var generator = SeededGenerator(seed: 1)
        for count in 1...130 {
            let der = (0..<count).map { _ in UInt8.random(in: 0...255, using: &generator) }
            let block = PEMBlock(
                label: "SOME THING", headers: count % 2 == 0 ? ["DEK-Info: X,00"] : [], der: der)
            let read = try #require(try PEMBlock.all(in: Array(block.text.utf8), from: "a.pem").first)
            #expect(read.label == block.label)
            #expect(read.headers == block.headers)
            #expect(read.der == der)
        }
    }
}
