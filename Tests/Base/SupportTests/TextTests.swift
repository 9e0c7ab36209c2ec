import Foundation
import Support
import TestSupport
import Testing

struct TextTests {
    @Test(arguments: [String.Encoding.utf8, .utf16LittleEndian, .utf16BigEndian], ["\n", "\r\n", "\r"])
    func savedTextReadsTheSameHoweverItWasSaved(encoding: String.Encoding, ending: String) throws {
        let clean = "hosts:\n  bücher.test: 🔒\n"
        for mark in ["", "\u{FEFF}"] {
            let saved = try #require((mark + clean.replacing("\n", with: ending)).data(using: encoding))
            #expect(String(savedText: Array(saved)) == clean)
        }
    }

    @Test func otherEightBitTextIsLatin1() { #expect(String(savedText: [0x62, 0xFC, 0x72]) == "bür") }

    @Test func anyBytesBecomeTextThatIsSafeToShowAndSurvivesJSON() throws {
        var random = SeededGenerator(seed: 2)
        for _ in 0..<500 {
            let text = "." + String(savedText: random.bytes(upTo: 24))
            #expect(!text.printable.unicodeScalars.contains { $0.properties.generalCategory == .control })
            let line = JSON.array([.string(text)]).text
            #expect(!line.utf8.contains { $0 < 0x20 })
            #expect(try JSONDecoder().decode([String].self, from: Data(line.utf8)) == [text])
        }
    }

    @Test func controlsAndReorderingAreSpelledOut() {
        #expect("a\u{1B}[2J\n\u{202E}é".printable == #"a\u{1B}[2J\n\u{202E}é"#)
        #expect(String(repeating: "x", count: 500).quoted.count == 103)
    }

    @Test func onlyACloseCandidateIsSuggested() {
        #expect("Identiy".nearest(among: ["pins", "identity"]) == "identity")
        #expect("database".nearest(among: ["pins", "identity"]) == nil)
    }

    @Test func jsonKeepsOrderAndWritesNull() {
        let value: JSON = ["z": 1, "a": String?.none, "list": [true, false], "tag": "\u{E0001}\"\\"]
        #expect(value.text == #"{"z":1,"a":null,"list":[true,false],"tag":"\udb40\udc01\"\\"}"#)
    }

    @Test func encodingsRoundTrip() {
        var random = SeededGenerator(seed: 3)
        for bytes in (0..<200).map({ _ in random.bytes(upTo: 40) }) {
            #expect([UInt8](hex: bytes.hex) == bytes)
            #expect([UInt8](hex: bytes.hex.uppercased()) == bytes)
            #expect([UInt8](base64: bytes.base64) == bytes)
        }
        #expect(["abc", "0g", "0 1"].allSatisfy { [UInt8](hex: $0) == nil })
    }

    @Test(arguments: ["", "+1", "-0", " 1", "1.0", "٣", "65536"])
    func digitsMeansOnlyDigitsInRange(text: String) { #expect(UInt16(digits: text) == nil) }
}

extension SeededGenerator {
    fileprivate mutating func bytes(upTo limit: Int) -> [UInt8] {
        (0..<Int.random(in: 0...limit, using: &self)).map { _ in .random(in: 0...255, using: &self) }
    }
}
