import Testing

@testable import Upstream

struct SMTPReplyTests {
    private func reply(_ bytes: some Sequence<UInt8>) throws -> SMTPReply? {
        try Array(bytes).withUnsafeBytes { try SMTPReply($0) }
    }

    @Test(arguments: ["250 ok\r\n", "250\r\n", "250 ok\n", "250-a.test\r\n250-SIZE 1\r\n250 STARTTLS\r\n"])
    func aReplyIsAwaitedToItsLastByteAndNoFurther(text: String) throws {
        let found = try #require(try reply((text + "554 next\r\n").utf8))
        #expect(found.code == 250)
        #expect(found.length == text.utf8.count)
        for count in 0..<text.utf8.count { #expect(try reply(text.utf8.prefix(count)) == nil) }
    }

    @Test(arguments: ["\r\n", "25\r\n", "+25 ok\r\n", "999 ok\r\n", "250-a\r\nb\r\n", "SSH-2.0\r\n"])
    func whatIsNoReplyIsRefused(text: String) {
        #expect(throws: StartTLSFailure.self) { try reply(text.utf8) }
    }

    @Test(arguments: ["x", "250-more\r\n"]) func anEndlessReplyIsRefused(part: String) {
        #expect(throws: StartTLSFailure.self) {
            try reply(String(repeating: part, count: SMTPReply.lengthLimit).utf8)
        }
    }
}
