import COpenSSL
import CSodium
import Support

/// A stream of any length, encrypted in chunks with libsodium's secretstream, in constant memory.
package enum SealedFile {
    /// The header says which kind the stream holds, so that none can be passed off as another.
    package enum Contents: String, Sendable, Packable {
        case file, items, backup
    }

    /// Returns fewer bytes than asked for only at the end.
    package typealias Reader = (Int) throws -> [UInt8]
    package typealias Writer = ([UInt8]) throws -> Void

    static let chunkSize = 64 << 10
    private static let magic = Array("pingate sealed\n".utf8)
    private static let version: UInt8 = 1
    private static let overhead = crypto_secretstream_xchacha20poly1305_abytes()
    private static let finalTag = crypto_secretstream_xchacha20poly1305_tag_final()

    package static let damaged = KeychainError(
        .damaged, "the sealed file is damaged or was tampered with", hint: "get another copy of it")
    private static let truncated = KeychainError(
        .damaged, "the sealed file is cut short", hint: "copy it again, to its end")
    private static let truncatedOrDamaged = KeychainError(
        .damaged, "the sealed file is cut short or damaged", hint: damaged.problem.hint)

    package static func seal(
        _ contents: Contents, wrapping wrap: (Secret) throws -> WrappedFileKey, from read: Reader,
        to write: Writer
    ) throws {
        let key = Secret(randomCount: SealingKey.size)
        var state = crypto_secretstream_xchacha20poly1305_state()
        defer { OPENSSL_cleanse(&state, MemoryLayout.size(ofValue: state)) }
        var nonce = [UInt8](repeating: 0, count: crypto_secretstream_xchacha20poly1305_headerbytes())
        key.withBytes { _ in _ = crypto_secretstream_xchacha20poly1305_init_push(&state, &nonce, key.start) }
        let fields = Packer(contents, try wrap(key), nonce).joined.exposed
        let header = magic + [version, UInt8(fields.count >> 8), UInt8(fields.count & 0xFF)] + fields
        try write(header)
        while true {
            let plain = try read(chunkSize)
            let isLast = plain.count < chunkSize
            var sealed = [UInt8](repeating: 0, count: plain.count + overhead)
            crypto_secretstream_xchacha20poly1305_push(
                &state, &sealed, nil, plain, UInt64(plain.count), header, UInt64(header.count),
                isLast ? finalTag : 0)
            try write(sealed)
            if isLast { return }
        }
    }

    /// Each chunk is checked before it is written. The output is complete only if this returns without an error.
    package static func open(
        _ contents: Contents, unwrapping unwrap: (WrappedFileKey) throws -> Secret, from read: Reader,
        to write: Writer
    ) throws {
        let (header, wrapped, nonce) = try readHeader(expecting: contents, from: read)
        let key = try unwrap(wrapped)
        guard key.count == SealingKey.size else { throw damaged }
        var state = crypto_secretstream_xchacha20poly1305_state()
        defer { OPENSSL_cleanse(&state, MemoryLayout.size(ofValue: state)) }
        key.withBytes { _ in _ = crypto_secretstream_xchacha20poly1305_init_pull(&state, nonce, key.start) }
        while true {
            let sealed = try read(chunkSize + overhead)
            guard sealed.count >= overhead else { throw truncated }
            var plain = [UInt8](repeating: 0, count: sealed.count - overhead)
            var tag = UInt8(0)
            let status = crypto_secretstream_xchacha20poly1305_pull(
                &state, &plain, nil, &tag, sealed, UInt64(sealed.count), header, UInt64(header.count))
            let isLast = plain.count < chunkSize
            guard status == 0, isLast == (tag == finalTag) else {
                throw isLast ? truncatedOrDamaged : damaged
            }
            try write(plain)
            if isLast { return }
        }
    }

    private static func readHeader(expecting expected: Contents, from read: Reader) throws
        -> (bytes: [UInt8], key: WrappedFileKey, nonce: [UInt8])
    {
        let start = try read(magic.count + 3)
        guard start.starts(with: magic) else {
            throw KeychainError(
                .parameter, "this is not a file that pingate sealed", hint: "check which file you meant")
        }
        guard start.count == magic.count + 3 else { throw truncated }
        guard start[magic.count] == version else {
            throw KeychainError(
                .unimplemented,
                "the file is in format \(start[magic.count]), which this pingate does not know",
                hint: "upgrade pingate")
        }
        let size = start.suffix(2).reduce(0) { $0 << 8 | Int($1) }
        let fields = try read(size)
        guard fields.count == size else { throw truncated }
        var unpacker = Unpacker(Secret(fields))
        guard let contents = try? Contents(from: &unpacker), let key = try? WrappedFileKey(from: &unpacker),
            let nonce = try? [UInt8](from: &unpacker),
            nonce.count == crypto_secretstream_xchacha20poly1305_headerbytes()
        else { throw damaged }
        guard contents == expected else {
            switch contents {
            case .items:
                throw KeychainError(
                    .parameter, "this is an export of items", hint: "use `pingate keychain import`")
            case .file:
                let wanted = expected == .backup ? "a backup" : "an export"
                throw KeychainError(
                    .parameter, "this is a sealed file, not \(wanted)", hint: "use `pingate keychain open`")
            case .backup:
                throw KeychainError(.parameter, "this is a gateway's backup", hint: "use `pingate restore`")
            }
        }
        return (start + fields, key, nonce)
    }
}
