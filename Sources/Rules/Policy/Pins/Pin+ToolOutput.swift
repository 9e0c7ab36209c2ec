import PKI
import Support

extension Pin {
    /// The pins in lines that were pasted from tools, with the words around each. Nil unless every line is one.
    static func all(inToolOutput text: String) throws(Problem) -> [Pin]? {
        // Most pins are one word, and are spared the regular expressions.
        guard text.contains(where: { " \n('\"<".contains($0) }) else { return nil }
        var pins: [Pin] = []
        for line in text.split(separator: "\n").map(\.trimmed) where !line.isEmpty {
            try refuseOtherTLSARecord(line)
            guard let digest = digest(inLine: line), let pin = try written(String(digest)) else { return nil }
            pins.append(pin)
        }
        return pins.isEmpty ? nil : pins
    }

    /// A record's second number says what was hashed, and its third with which hash.
    private static func refuseOtherTLSARecord(_ line: String) throws(Problem) {
        guard line.wholeMatch(of: #/(?:.*\sTLSA\s+)?[0-3] (?:0 [0-2]|1 [02]) [0-9a-fA-F ]{64,}/#) != nil
        else { return }
        throw Problem(
            "this TLSA record is no pin, as only one like \"3 1 1\" holds the SHA-256 of a public key",
            hint: advice)
    }

    private static func digest(inLine line: String) -> Substring? {
        let forms: [Regex<(Substring, Substring)>] = [
            // `pingate pins hash`, and OkHttp's error, which adds the subject.
            #/(sha256/[A-Za-z0-9+/]{43}=)(?:: (?:(?!sha256/).)*)?/#,
            // `openssl dgst`, and BSD's `sha256`.
            #/SHA(?:2-)?256 ?\([^()]*\) ?= ?([0-9a-fA-F:]{64,95})/#,
            // `sha256sum`, and `openssl dgst -r`.
            #/([0-9a-fA-F]{64}) [ *]?(?![0-9a-fA-F]{64})\S+/#,
            // `curl --verbose`.
            #/\*? *public key hash: (sha256//\S+)/#,
            // GnuTLS's `certtool`.
            #/(pin-sha256:\S{44})/#,
            // A line of Android's configuration.
            #/<pin digest="SHA-256"> *([^ <]+) *</pin>/#,
            // A line of an Info.plist.
            #/<string> *([A-Za-z0-9+/]{43}=) *</string>/#,
            // TrustKit's script, and a string in code.
            #/kTSKPublicKeyHashes: *@\[@"(?:b')?([A-Za-z0-9+/]{43}=)'?"\](?: *//.*)?/#,
            #/[@b]?["']([A-Za-z0-9+/]{43}=)["'],?/#,
            // A TLSA record that hashes the public key with SHA-256, whole as `dig` prints it or only its data.
            #/(?:.*\sTLSA\s+)?[0-3] 1 1 ([0-9a-fA-F ]{64,65})/#,
        ]
        return forms.lazy.compactMap { line.wholeMatch(of: $0)?.output.1 }.first
    }
}
