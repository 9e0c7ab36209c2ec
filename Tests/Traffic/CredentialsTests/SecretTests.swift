import Support
import TestSupport
import Testing

@testable import Credentials

struct SecretTests {
    @Test(arguments: ["k é", "k é\n", "k é\r\n", "\u{FEFF}k é\r\n"])
    func oneLineEndingIsDropped(stored: String) throws {
        #expect(try String(storedSecret: Array(stored.utf8), named: "a/b") == "k é")
    }

    @Test(arguments: [
        "", "\n", "key\n\n", "key\r", "key\r\nX-Evil: 1", "key\t", "\0key", "key\u{7F}", "key\u{85}",
        String(repeating: "key", count: 6000),
    ])
    func anythingElseIsAnErrorThatHidesTheValue(stored: String) {
        let problem = #expect(throws: Problem.self) {
            try String(storedSecret: Array(stored.utf8), named: "a/b")
        }
        #expect(problem?.message.contains(/key\b/) == false)
        #expect(problem?.hint != nil)
    }

    @Test func aSecretIsMaskedHoweverTheStreamIsCut() {
        var generator = SeededGenerator(seed: 58)
        func text(_ count: Int, from letters: String) -> [UInt8] {
            (0..<count).compactMap { _ in letters.utf8.randomElement(using: &generator) }
        }
        for _ in 0..<300 {
            let secret = text(.random(in: 1...5, using: &generator), from: "ab")
            let stream = text(80, from: "aaabbb\n")
            var expected = stream
            for start in stream.indices where stream[start...].starts(with: secret) {
                expected.replaceSubrange(start..<start + secret.count, with: secret.map { _ in 0x2A })
            }
            var redactor = Redactor(hiding: [String(decoding: secret, as: UTF8.self)])
            var passed = [UInt8]()
            var rest = stream[...]
            while !rest.isEmpty {
                let piece = rest.prefix(.random(in: 0...9, using: &generator))
                passed += piece.withUnsafeBytes { redactor.pass($0) }
                rest = rest.dropFirst(piece.count)
            }
            #expect(passed + redactor.remainder == expected)
        }
    }

    @Test func urlAndJSONSpellingsAreMasked() {
        let masked = Redactor(hiding: ["a/b+c"]).masking(Array(#"1 a%2Fb%2Bc 2 a\/b+c 3"#.utf8))
        #expect(String(decoding: masked, as: UTF8.self) == "1 ********* 2 ****** 3")
    }

    @Test func whatWaitsSaysNothingAboutTheSecretAndNoLineWaits() {
        let passed = ["guess: secr", "guess: xxxx", "data: secr\n\n"].map { text in
            var redactor = Redactor(hiding: ["secret"])
            return Array(text.utf8).withUnsafeBytes { redactor.pass($0) }.count
        }
        #expect(passed == [6, 6, 12])
    }
}
