import Support

/// A certificate that is kept for a host's next visit, which may never come. Parsed, a certificate takes ten times
/// its own size, so only the most recently used stay so. Any other is parsed again when it is needed.
package struct StoredCertificate: Hashable, Sendable {
    /// When the newer generation is full it becomes the older, and the older is dropped.
    private struct Generations {
        var newer: [StoredCertificate: Certificate] = [:]
        var older: [StoredCertificate: Certificate] = [:]
    }

    static let generationSize = 256
    private static let parsed = Guarded(Generations())

    private let der: [UInt8]

    package init(_ certificate: Certificate) {
        der = certificate.der
        keep(certificate)
    }

    /// Nil only if there is no memory to parse it.
    package var certificate: Certificate? {
        if let known = Self.parsed.withLock({ $0.newer[self] }) { return known }
        guard let found = Self.parsed.withLock({ $0.older[self] }) ?? Certificate(der: der) else {
            return nil
        }
        keep(found)
        return found
    }

    /// Hashes only the end of the signature, as `Certificate` does.
    package func hash(into hasher: inout Hasher) {
        der.withUnsafeBytes { hasher.combine(bytes: Bytes(rebasing: $0.suffix(32))) }
    }

    private func keep(_ certificate: Certificate) {
        Self.parsed.withLock { parsed in
            if parsed.newer.count >= Self.generationSize {
                parsed.older = exchange(&parsed.newer, with: [:])
            }
            parsed.newer[self] = certificate
        }
    }
}
