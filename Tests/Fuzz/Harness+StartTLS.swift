import Support

@testable import Proxy
@testable import Upstream

extension Harness {
    static let postgres = Harness(
        name: "postgres",
        seeds: [
            PostgresStartTLS.request + "\0\0\0\u{10}\0\u{3}\0\0user\0a\0\0".latin1,
            [0, 0, 0, 8, 0x04, 0xD2, 0x16, 0x30] + PostgresStartTLS.request,
            postgresMessage("R", "\0\0\0\nSCRAM-SHA-256-PLUS\0SCRAM-SHA-256\0\0"),
            postgresMessage("v", "\0\0\0\0\0\0\0\0") + postgresMessage("R", "\0\0\0\0"),
        ]
    ) { input in
        [
            filtersAlike(input, with: PostgresCallerOpening()),
            filtersAlike(input, with: PostgresOriginOpening()),
        ].contains(true)
    }

    static let smtp = Harness(
        name: "smtp",
        seeds: [
            "220 mail.test ESMTP\r\n".latin1, "250-mail.test\r\n250-SIZE 1000\r\n250 STARTTLS\r\n".latin1,
            "454\n250 more\n".latin1,
        ]
    ) { input in isMessage(input) { try SMTPReply($0)?.length } }
}

/// A stream comes out the same whole as byte by byte. Returns whether the filter dealt with any message.
private func filtersAlike(_ input: Bytes, with filter: some OpeningFilter) -> Bool {
    let whole = Filtered(input, by: filter, inPiecesOf: input.count)
    precondition(whole == Filtered(input, by: filter, inPiecesOf: 1))
    return whole.messageCount > 0
}

private func postgresMessage(_ type: String, _ body: String) -> [UInt8] {
    type.latin1 + [0, 0, 0, UInt8(4 + body.latin1.count)] + body.latin1
}
