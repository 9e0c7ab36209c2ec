import PKI
import Support

/// A public key found in a file that someone wants to pin.
package struct PinnedKey: Sendable {
    package let pin: Pin
    /// Nil for a bare key or a signing request.
    package let certificate: Certificate?

    /// The keys of the certificates, signing requests and keys in a file: at least one.
    package static func all(in file: KeyFile) throws(Problem) -> [PinnedKey] {
        for entry in file.entries {
            guard case .otherBlock(let label) = entry.content,
                ["REQUEST", "PUBLIC KEY"].contains(where: label.hasSuffix)
            else { continue }
            throw Problem(
                "this \(label.lowercased().printable) cannot be read", at: entry.place,
                hint: "get the file again from whoever made it")
        }
        let keys = file.entries.compactMap { PinnedKey($0.content) }
        if keys.isEmpty, file.entries.contains(where: \.content.isPrivateKey) {
            throw Problem(
                "the file holds only an encrypted private key", at: SourceLine(file: file.file),
                hint: "give its public half: openssl pkey -in KEY -pubout")
        }
        if keys.isEmpty {
            throw Problem(
                "the file holds no certificate, public key or signing request",
                at: SourceLine(file: file.file), hint: "give a PEM or DER file")
        }
        // A key beside its own certificate adds nothing.
        let certified = Set(keys.filter { $0.certificate != nil }.map(\.pin))
        return keys.filter { $0.certificate != nil || !certified.contains($0.pin) }
    }

    /// A warning for each thing in the file that gives no pin.
    package static func passedOver(in file: KeyFile) -> [Problem] {
        file.entries.filter { PinnedKey($0.content) == nil }.map(\.passedOver)
    }

    private init?(_ content: KeyFile.Content) {
        certificate = content.certificate
        switch content {
        case .certificate(let certificate, _): pin = certificate.pin
        case .privateKey(let key): pin = key.publicKey.pin
        case .publicKey(let key), .request(let key): pin = key.pin
        case .unopenedKey, .otherBlock, .other: return nil
        }
    }
}
