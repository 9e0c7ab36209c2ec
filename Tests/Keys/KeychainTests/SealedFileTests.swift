import Support
import TestSupport
import Testing

@testable import Keychain

@Suite struct SealedFileTests {
    let keychain: Keychain

    init() throws { keychain = try Fixture().keychain }

    private func pump(_ input: [UInt8], _ body: (SealedFile.Reader, SealedFile.Writer) throws -> Void) throws
        -> [UInt8]
    {
        var rest = input[...]
        var output = [UInt8]()
        let read: SealedFile.Reader = { count in
            defer { rest = rest.dropFirst(count) }
            return Array(rest.prefix(count))
        }
        try body(read) { output += $0 }
        return output
    }

    private func seal(_ plain: [UInt8], to recipient: Recipient? = nil) throws -> [UInt8] {
        try pump(plain) { read, write in
            let wrap = { (key: Secret) in
                try recipient.map { try WrappedFileKey(key, to: $0) } ?? keychain.wrap(fileKey: key)
            }
            try SealedFile.seal(.file, wrapping: wrap, from: read, to: write)
        }
    }

    private func open(
        _ sealed: [UInt8], as contents: SealedFile.Contents = .file, with other: Keychain? = nil
    ) throws -> [UInt8] {
        try pump(sealed) {
            try SealedFile.open(contents, unwrapping: (other ?? keychain).unwrap, from: $0, to: $1)
        }
    }

    @Test(arguments: [0, 1, SealedFile.chunkSize - 1, SealedFile.chunkSize, 2 * SealedFile.chunkSize + 1])
    func aFileComesBackWholeOrNotAtAll(size: Int) throws {
        let plain = Secret(randomCount: size).exposed
        let sealed = try seal(plain)
        #expect(try open(sealed) == plain)
        // The third length ends exactly between two chunks.
        for length in [20, sealed.count - 1, sealed.count - size % SealedFile.chunkSize - 17] {
            #expect(status { try open(Array(sealed.prefix(length))) } == .damaged)
        }
        #expect(status { try open(sealed + [0]) } == .damaged)
    }

    @Test func anyChangedByteIsRefused() throws {
        let sealed = try seal([1, 2, 3])
        for index in sealed.indices {
            var changed = sealed
            changed[index] ^= 0x10
            #expect(status { try open(changed) } != nil)
        }
        #expect(status { try open(sealed, as: .items) } == .parameter)
    }

    @Test func onlyTheRecipientOpensIt() throws {
        let other = try Fixture().keychain
        let sealed = try seal([7], to: try Recipient(parsing: other.recipient.description))
        #expect(try open(sealed, with: other) == [7])
        #expect(status { try open(sealed) } == .authenticationFailed)
        #expect(status { try open(try seal([7]), with: other) } == .authenticationFailed)
        var mistyped = Array(other.recipient.description)
        mistyped[20] = mistyped[20] == "0" ? "1" : "0"
        #expect(status { try Recipient(parsing: String(mistyped)) } == .parameter)
    }
}
