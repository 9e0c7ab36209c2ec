import KeySource
import Testing

struct StoredSecretTests {
    @Test(arguments: [
        ("pass", "pass"), ("pass\n", "pass"), ("pass\r\n", "pass"), ("\u{FEFF}pass\r\n", "pass"),
        ("pass\n\n", "pass\n"), ("pass\r", "pass\r"), (" pass ", " pass "), ("\n", ""), ("", ""),
    ])
    func aSecretLosesOnlyAMarkAndOneLineEnding(stored: String, expected: String) {
        #expect([UInt8](storedSecret: Array(stored.utf8)) == Array(expected.utf8))
    }

    @Test func markedUTF16BecomesUTF8() {
        #expect([UInt8](storedSecret: [0xFF, 0xFE, 0xE9, 0, 0x0D, 0, 0x0A, 0]) == Array("é".utf8))
        #expect([UInt8](storedSecret: [0xFE, 0xFF, 0, 0xE9]) == Array("é".utf8))
    }

    @Test(arguments: [[0x70, 0xE9], [0x70, 0, 0x71, 0], [0x70, 0x0D, 0x71]] as [[UInt8]])
    func noEncodingIsGuessed(stored: [UInt8]) {
        #expect([UInt8](storedSecret: stored) == stored)
        #expect([UInt8](storedToken: stored) == stored)
    }

    @Test func aTokenAlsoLosesTheBlanksAroundIt() {
        #expect([UInt8](storedToken: Array("\u{FEFF} a b\t\r\n\n".utf8)) == Array("a b".utf8))
    }
}
