import TestSupport
import Testing

@testable import Proxy

struct PostgresOpeningTests {
    private static let tlsRequest: [UInt8] = [0, 0, 0, 8, 4, 210, 22, 47]
    private static let gssRequest: [UInt8] = [0, 0, 0, 8, 4, 210, 22, 48]
    private static let startup: [UInt8] = [0, 0, 0, 16, 0, 3, 0, 0] + Array("user\0a\0\0".utf8)

    private func message(_ type: Unicode.Scalar, _ body: String) -> [UInt8] {
        [UInt8(ascii: type), 0, 0, 0, UInt8(4 + body.utf8.count)] + Array(body.utf8)
    }

    /// Checks what is passed on and what is answered, however the input is cut into pieces.
    private func expect(
        _ fresh: some OpeningFilter, turns input: [UInt8], into wanted: [UInt8],
        answering answers: String = "",
        sourceLocation: SourceLocation = #_sourceLocation
    ) {
        var random = SeededGenerator(seed: 1)
        for _ in 0..<50 {
            var filter = fresh
            var start = 0
            var arrived = 0
            var forwarded: [UInt8] = []
            var answered: [UInt8] = []
            reading: while true {
                switch input[start..<arrived].withUnsafeBytes({ filter.step(for: $0) }) {
                case .wait where arrived == input.count:
                    break reading
                case .wait:
                    arrived = min(input.count, arrived + Int.random(in: 1...20, using: &random))
                case .answer(let bytes, let length):
                    answered += bytes
                    start += length
                case .forward(let bytes, let length):
                    forwarded += bytes
                    start += length
                case .finish:
                    forwarded += input[start...]
                    break reading
                }
            }
            #expect(forwarded == wanted, sourceLocation: sourceLocation)
            #expect(answered == Array(answers.utf8), sourceLocation: sourceLocation)
        }
    }

    @Test func eachRequestForEncryptionIsDeclinedOnce() {
        let filter = PostgresCallerOpening()
        expect(filter, turns: Self.startup, into: Self.startup)
        expect(filter, turns: Self.tlsRequest + Self.startup, into: Self.startup, answering: "N")
        expect(
            filter, turns: Self.gssRequest + Self.tlsRequest + Self.startup, into: Self.startup,
            answering: "NN")
        expect(filter, turns: Self.tlsRequest + Self.tlsRequest, into: Self.tlsRequest, answering: "N")
        expect(filter, turns: Self.startup + Self.tlsRequest, into: Self.startup + Self.tlsRequest)
    }

    @Test func channelBindingLeavesTheOfferAndNothingElseChanges() {
        let offer = message("R", "\0\0\0\nSCRAM-SHA-256-PLUS\0SCRAM-SHA-256\0\0")
        let unbound = message("R", "\0\0\0\nSCRAM-SHA-256\0\0")
        let version = message("v", "\0\0\0\0\0\0\0\0")
        let accepted = message("R", "\0\0\0\0")
        let filter = PostgresOriginOpening()
        expect(filter, turns: offer + accepted, into: unbound + accepted)
        expect(filter, turns: version + offer, into: version + unbound)
        expect(filter, turns: accepted + offer, into: accepted + offer)
    }

    @Test(arguments: ["E\0\0\0\u{5}\0", "R\0\0\0\0", "R\u{7F}\0\0\0", "R\0\0\0\u{4}"])
    func anythingElseIsLeftForTheClientToJudge(text: String) {
        expect(PostgresOriginOpening(), turns: Array(text.utf8), into: Array(text.utf8))
    }
}
