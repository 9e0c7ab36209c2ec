import PKI
import Support

extension Pin {
    /// How to make a pin, for the hint of an error about one.
    static let advice = "`pingate pins hash FILE` prints the pin of a certificate or key"

    /// What tools and manuals put before the digest.
    private static let labels = [
        "sha256/", "sha-256/", "pin-sha256=", "sha256:", "sha256=", "sha256-", "sha-256:", "sha2-256(stdin)=",
        "sha256(stdin)=", "(stdin)=", "pin-sha256:", "pin sha256:",
    ]

    /// A pin as people write it. Nil if the text does not claim to be one, and so may be a file's name.
    static func written(_ text: String) throws(Problem) -> Pin? {
        if let label = labels.first(where: text.lowercased().hasPrefix) {
            return try labelled(text, label: label).unlessMistaken(writtenAs: text)
        }
        return try unlabelled(text)?.unlessMistaken(writtenAs: text)
    }

    /// Refuses a pin that is well formed but cannot belong to any key.
    func unlessMistaken(writtenAs text: String) throws(Problem) -> Pin {
        if isPlaceholder { throw Self.placeholder(text) }
        guard digest != Self.hashOfNothing else {
            throw Problem(
                "\(text.quoted) is the hash of empty input, so the command that made it had failed",
                hint: Self.advice)
        }
        return self
    }

    /// Whether the pin's base64 is one repeated character, as in the manuals' examples. Such a digest repeats
    /// every three bytes, which is checked first because it is cheaper.
    package var isPlaceholder: Bool {
        digest[0..<27] == digest[3..<30] && Set(digest.base64.utf8.prefix(42)).count == 1
    }

    /// The error for text that should have been a pin. `byteCount` is nil if the text cannot be decoded at all.
    static func undecodable(_ text: String, byteCount: Int?) -> Problem {
        if byteCount == 20 { return sha1(text) }
        if looksLikePlaceholder(text) { return placeholder(text) }
        let fault = byteCount.map { "it holds \($0) bytes, not 32" } ?? "it is not valid base64 or hex"
        return Problem("\(text.quoted) is not a SHA-256 pin: \(fault)", hint: advice)
    }

    static func looksLikePlaceholder(_ text: String) -> Bool {
        let lowered = text.lowercased()
        let marks = [
            "_here", "-here", " here", "your_", "your-", "placeholder", "replace", "changeme", "change_me",
            "todo", "xxxx", "_pin", "pin_", "...", "…", "<", "${", "{{",
        ]
        return marks.contains { lowered.contains($0) }
    }

    static func placeholder(_ text: String) -> Problem {
        Problem("\(text.quoted) is a placeholder, not a pin", hint: advice)
    }

    static func sha1(_ text: String) -> Problem {
        Problem("\(text.quoted) is a SHA-1 pin, and only SHA-256 is accepted", hint: advice)
    }

    private static let hashOfNothing = [UInt8]().sha256

    private static func labelled(_ text: String, label: String) throws(Problem) -> Pin {
        let rest = text.dropFirst(label.count).filter { !$0.isWhitespace && !"\"“”'".contains($0) }
        // curl doubles the slash, and base64 can also begin with one.
        let spellings = rest.hasPrefix("/") ? [rest, String(rest.dropFirst())] : [rest]
        let digests = spellings.compactMap { [UInt8](writtenDigest: $0) }
        guard let pin = digests.compactMap(Pin.init(digest:)).first else {
            throw undecodable(text, byteCount: digests.last?.count)
        }
        return pin
    }

    /// Nil if the text is more likely to be a path.
    private static func unlabelled(_ text: String) throws(Problem) -> Pin? {
        let lowered = text.lowercased()
        if ["sha1/", "sha-1/", "pin-sha1=", "sha1:", "sha1 "].contains(where: lowered.hasPrefix) {
            throw sha1(text)
        }
        guard !lowered.contains("fingerprint=") else {
            throw Problem(
                "\(text.quoted) is the fingerprint of a whole certificate, and a pin hashes only its public key",
                hint: advice)
        }
        let digest = [UInt8](writtenDigest: text)
        let pin = digest.flatMap(Pin.init(digest:))
        let isPadded = text.hasSuffix("=")
        let isLongHex = text.utf8.count >= 32 && [UInt8](writtenHex: text) != nil
        if isPadded || isLongHex {
            guard let pin else { throw undecodable(text, byteCount: digest?.count) }
            return pin
        }
        // Without padding, base64 could as well be a path, so only a digest's exact spelling counts.
        return pin?.digest.base64 == text + "=" ? pin : nil
    }
}

extension [UInt8] {
    /// Hex, or base64 in either alphabet, padded or not.
    fileprivate init?(writtenDigest text: String) {
        let standard = text.replacing("-", with: "+").replacing("_", with: "/")
        guard let bytes = [UInt8](writtenHex: text) ?? [UInt8](looseBase64: standard) else { return nil }
        self = bytes
    }

    fileprivate init?(writtenHex text: String) {
        self.init(hex: text.trimmingPrefix("0x").filter { $0 != ":" && $0 != " " })
    }

    /// The standard alphabet, with or without its padding.
    init?(looseBase64 text: String) {
        let body = text.prefix { $0 != "=" }
        guard !body.isEmpty, text.dropFirst(body.count).allSatisfy({ $0 == "=" }), body.count % 4 != 1 else {
            return nil
        }
        self.init(base64: body + String(repeating: "=", count: (4 - body.count % 4) % 4))
    }
}
