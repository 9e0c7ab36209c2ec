import Foundation
import Keychain
import Support
import TestSupport
import Testing

@Suite struct SettingsFileTests {
    private func values(_ bytes: some Sequence<UInt8>) throws -> [String: String] {
        try SettingsFile(Array(bytes), from: "f").values.mapValues { String(decoding: $0, as: UTF8.self) }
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
        #expect(try DotEnv("# top\nA='1\n2'\nB=3\n", from: "f").text(without: ["A"]) == "# top\nB=3\n")
    }

    @Test(arguments: [
        "A=1\nhunter2", "A=1\nB=\"hunter2", "A=1\nB='hunter2' x", "{\"a\": hunter2}", "<plist>hunter2",
    ])
    func anErrorNeverQuotesTheFile(text: String) throws {
        let problem = try #require(throws: Problem.self) { try values(text.utf8) }
        #expect(!"\(problem) \(problem.hint ?? "")".contains("hunter2"))
        #expect(problem.place?.line == (text.hasPrefix("A") ? 2 : nil))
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
