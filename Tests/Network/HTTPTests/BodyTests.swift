import HTTP
import Support
import TestSupport
import Testing

struct BodyTests {
    @Test func aChunkedBodyReadsTheSameHoweverItIsSplit() throws {
        var random = SeededGenerator(seed: 1)
        for _ in 0..<300 {
            let chunks = (0..<Int.random(in: 0...4, using: &random)).map { _ in
                (0..<Int.random(in: 1...40, using: &random)).map { _ in
                    UInt8.random(in: 0...15, using: &random)
                }
            }
            let encoded = chunks.flatMap {
                bytes("0\(String($0.count, radix: 16)) ;x=\"y\"\r\n") + $0 + bytes("\r\n")
            }
            var rest = (encoded + bytes("0\r\nSum: 1\r\nContent-Length: 9\r\n\r\nNEXT"))[...]
            var pieces = [[UInt8]]()
            while !rest.isEmpty {
                pieces.append(Array(rest.prefix(.random(in: 1...9, using: &random))))
                rest = rest.dropFirst(pieces[pieces.count - 1].count)
            }
            #expect(
                try decode(.chunked, pieces: pieces)
                    == Body(data: chunks.flatMap(\.self), trailers: "0\r\nSum: 1\r\n\r\n", leftOver: 4))
        }
    }

    @Test(arguments: [
        "\r\n", "x\r\n", "-1\r\n", "0x1\r\n", " 1\r\n", "1 1\r\n", "1\na\r\n", "1;a\nb\r\n", "1\r\nab\r\n",
        "1\r\na\n0\r\n",
        "10000000000000000\r\n", "0\r\nX: 1\n\r\n", "0\r\n folded: 1\r\n\r\n",
        "1;" + String(repeating: "x", count: 5000),
    ])
    func malformedChunksAreRefused(raw: String) {
        #expect(throws: MessageError.self) { try decode(.chunked, pieces: [bytes(raw)]) }
    }

    @Test func aLengthEndsTheBodyExactly() throws {
        #expect(try decode(.length(3), pieces: [bytes("ab"), bytes("cde")]).leftOver == 2)
        #expect(try decode(.length(3), pieces: [bytes("ab")]) == Body(data: bytes("ab")))
    }

    @Test func aBufferIsAQueueWhateverTheSizes() {
        var random = SeededGenerator(seed: 2)
        var model = [UInt8]()
        var buffer = ByteBuffer()
        for step in 0..<500 {
            let added = [UInt8](repeating: UInt8(step % 251), count: .random(in: 0...900, using: &random))
            added.withUnsafeBytes { buffer.append($0) }
            model += added
            let taken = Int.random(in: 0...model.count, using: &random)
            buffer.removeFirst(taken)
            model.removeFirst(taken)
            buffer.release()
            let queued = Array(buffer.bytes)
            #expect(queued == model)
        }
    }
}
