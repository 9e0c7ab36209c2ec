import Foundation
import Keychain
import Support
import TestSupport
import Testing

@Suite struct SettingsFileTests {
    private func values(_ bytes: some Sequence<UInt8>) throws -> [String: String] {
        try SettingsFile(Array(bytes), from: "f").values().values.mapValues {
            String(decoding: $0, as: UTF8.self)
        }
    }

    @Test func dotEnvAsPeopleWriteIt() throws {
        let text = """
            # comment
            PLAIN=a=b#c
            export SPACED = two words   # note
            DOUBLE="line\\n\\"q\\" # kept" # note
            SINGLE='$HOME\\n'
            KEY="first
            second"
            EMPTY=
            """
        let expected = [
            "PLAIN": "a=b#c", "SPACED": "two words", "DOUBLE": "line\n\"q\" # kept", "SINGLE": "$HOME\\n",
            "KEY": "first\nsecond", "EMPTY": "",
        ]
        #expect(try values(text.utf8) == expected)
        #expect(try values([0xEF, 0xBB, 0xBF] + text.replacing("\n", with: "\r\n").utf8) == expected)
        #expect(try values(#require(text.data(using: .utf16))) == expected)
    }

    private func plist(_ members: String) -> String.UTF8View {
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\"><dict>\(members)</dict></plist>"
            .utf8
    }

    @Test func anyBytesInSingleQuotesComeBackUnchanged() throws {
        var generator = SeededGenerator(seed: 13)
        for _ in 0..<200 {
            let secret = (0..<Int.random(in: 0...24, using: &generator))
                .map { _ in UInt8.random(in: 1 ... .max, using: &generator) }.filter {
                    !"'\r".utf8.contains($0)
                }
            let file = Array("# caf".utf8) + [0xE9] + Array("\nA='".utf8) + secret + Array("'\nB=é\n".utf8)
            let found = try SettingsFile(file, from: "f").values().values
            #expect(found == ["A": secret, "B": Array("é".utf8)])
        }
    }

    @Test(arguments: [
        ("\u{A0}x\u{A0}", "\u{A0}x\u{A0}"), ("'\u{301}x'", "\u{301}x"), ("cost$", "cost$"), ("#x", "#x"),
        (" #x", ""),
        (#""\${HOME}""#, "${HOME}"), (#"C:\new"#, #"C:\new"#), (#""a\sb""#, #"a\sb"#), ("007", "007"),
    ])
    func aDotEnvValueKeepsItsBytes(written: String, meant: String) throws {
        let found = try SettingsFile(Array("A=\(written)\n".utf8), from: "f").values().values
        #expect(found == ["A": Array(meant.utf8)])
    }

    @Test(arguments: [
        "x${B}y", "$B", "\"x$B\"", "$(cat key)", "`cat key`", "$'a'", "pa$$word", "x\\", #""\u00e9""#,
        "\"a\\\nb\"", "'a\rb'", #"{"a": "b #c"}"#,
    ])
    func aDotEnvValueThatProgramsReadDifferentlyIsRefusedUnlessLeftOut(written: String) throws {
        let file = try SettingsFile(Array("B=1\nA=\(written)\n".utf8), from: "f")
        let problem = try #require(throws: Problem.self) { try file.values() }
        #expect(problem.place?.line == 2)
        #expect(try file.values(only: ["B"]).values == ["B": Array("1".utf8)])
    }

    @Test(arguments: [
        "A=1\nA+=2", "A='x'#y", "\u{E9}=1\ne\u{301}=2", "A\0=\01\0", #"{"": "x"}"#, #"{"a": "\ud800"}"#,
        #"{"a": 007}"#, "{} {}",
    ])
    func whatCannotBeKeptExactlyIsRefused(text: String) {
        #expect(throws: Problem.self) { try values(text.utf8) }
    }

    @Test func bytesThatAreNotUnicodeAreRefusedWhereTheFormatNeedsIt() {
        let loneSurrogate: [UInt8] = [0xFF, 0xFE, 0x41, 0, 0x3D, 0, 0, 0xD8, 0x0A, 0]
        let latin1 = [#"{"a": "caf?"}"#, "<plist><dict><key>a</key><string>caf?</string></dict></plist>"]
            .map { Array($0.utf8).map { $0 == UInt8(ascii: "?") ? 0xE9 : $0 } }
        for file in latin1 + [loneSurrogate] { #expect(throws: Problem.self) { try values(file) } }
    }

    @Test func theLastAssignmentCountsAndAnOverriddenOneIsPointedOut() throws {
        let found = try SettingsFile(Array("A=$OLD\nB=1\nB=1\nA=new\n".utf8), from: "f").values()
        #expect(found.values["A"] == Array("new".utf8))
        #expect(found.warnings.map(\.place?.line) == [4])
    }

    @Test func whatStaysInADotEnvFileKeepsItsBytes() throws {
        let kept = Array("# top\r\nB=caf".utf8) + [0xE9, 0x0D, 0x0A]
        let file = try SettingsFile(kept + Array("A='1\r\n2' # note\r\n".utf8), from: "f")
        #expect(file.remainder(without: ["A"]) == .contents(kept))
        #expect(file.remainder(without: ["A", "B"]) == .nothing)

        let utf16 = try SettingsFile(Array(#require("A=1\nB=é\n".data(using: .utf16))), from: "f")
        #expect(
            try utf16.remainder(without: ["A"]) == .contents(Array(#require("B=é\n".data(using: .utf16)))))
    }

    @Test func aRepeatedKeyIsRefusedAtItsLine() throws {
        let files = [
            "{\"k\": \"old\",\n\n\"\\u006b\": \"new\"}".utf8, "{\"k\": {\"a\": 1},\n\n\"k\": null}".utf8,
            plist("<key>k</key><string>old</string>\n<key>k</key><string>new</string>"),
        ]
        for file in files {
            let problem = try #require(throws: Problem.self) { try values(file) }
            #expect(problem.description.hasPrefix("f:3: the key \"k\" is repeated"))
        }
    }

    @Test(arguments: ["1.10", "1e3", "-0", "1.0", String(repeating: "1234567890", count: 5)])
    func aNumberKeepsItsDigits(number: String) throws {
        #expect(try values("{\"n\": \(number)}".utf8) == ["n": number])
        #expect(try values(plist("<key>n</key><real> \(number) </real>")) == ["n": number])
    }

    @Test func escapesInJSONAndXMLAreDecoded() throws {
        #expect(try values(#"{"a": "\ud83d\ude00\u0000\/\"\\"}"#.utf8) == ["a": "😀\0/\"\\"])
        let members = """
            <!-- <key>1:a</key> --><key>1:a</key><string>&lt;&#x1F600;<![CDATA[<key><real>]]></string>
            <key>pin</key><integer>0042</integer>
            """
        #expect(try values(plist(members)) == ["1:a": "<😀<key><real>", "pin": "0042"])
        #expect(throws: Problem.self) { try values(plist("<key>a</key><string>$null</string>")) }
        #expect(throws: Problem.self) { try values(plist("<key>a</key><data>YW!j*ZA</data>")) }
    }

    @Test(arguments: [
        "A=1\nhunter2", "A=1\nB=\"hunter2", "A=1\nB='hunter2' x", "{\"a\": hunter2}", "<plist>hunter2",
    ])
    func anErrorNeverQuotesTheFile(text: String) throws {
        let problem = try #require(throws: Problem.self) { try values(text.utf8) }
        #expect(!"\(problem) \(problem.hint ?? "")".contains("hunter2"))
        #expect(problem.place?.line == ["A": 2, "{": 1][text.prefix(1)])
    }

    @Test func nestedJSONIsFlattened() throws {
        let json =
            #"{"db": {"password": "p", "port": 5432}, "keys": ["a", true], "none": null, "pan": 12345678901234567890123}"#
        #expect(
            try values(json.utf8) == [
                "db.password": "p", "db.port": "5432", "keys.0": "a", "keys.1": "true",
                "pan": "12345678901234567890123",
            ])
        #expect(throws: Problem.self) { try values(#"{"a.b": "1", "a": {"b": "2"}}"#.utf8) }
        #expect(throws: Problem.self) { try values(String(repeating: "[", count: 100_000).utf8) }
    }

    @Test(arguments: [false, true])
    func propertyListsKeepEveryType(isBinary: Bool) throws {
        let list: [String: Any] = [
            "token": "t", "raw": Data("bytes".utf8),
            "user": ["id": 7, "since": Date(timeIntervalSince1970: 0)], "on": true,
        ]
        let data = try PropertyListSerialization.data(
            fromPropertyList: list, format: isBinary ? .binary : .xml, options: 0)
        #expect(
            try values(data) == [
                "token": "t", "raw": "bytes", "user.id": "7", "user.since": "1970-01-01T00:00:00Z",
                "on": "true",
            ])
    }
}
