import Addresses
import PKI
import Support
import Trust

/// The formats of the keys that say how a host is verified.
extension ValueFormat {
    static var anchors: ValueFormat<[Anchor]> {
        .init(json: \.json) { field, reader throws(Problem) in
            let items = try field.value.nonEmptyItems(
                "anchors", hint: "write `system`, or a certificate file")
            let anchors = try items.map { item throws(Problem) -> Anchor in
                if item.isWord("system") { return .system }
                return .file(try reader.sources.certificates(in: item.path(), namedAt: item.place))
            }
            // Beside a usable anchor, one that the library cannot use is only a warning.
            if anchors.allSatisfy({ $0.obstacle != nil }), let obstacle = anchors.first?.obstacle {
                throw obstacle.located(at: field.place)
            }
            return anchors
        }
    }

    /// `pins: none` is shown as a set with empty lists.
    static var pins: ValueFormat<PinSet?> {
        .init(
            json: { ($0 ?? PinSet()).json },
            read: { field, reader throws(Problem) in
                try PinSetReader(builder: reader.builder).pinSet(in: field)
            })
    }

    static var revocation: ValueFormat<RevocationMode> {
        .init(json: \.rawValue.json) { field, _ throws(Problem) in
            // YAML 1.1 tools rewrite an unquoted `off` as `false`.
            if field.value.booleanIfAny == false { return .off }
            return try field.value.choice(of: RevocationMode.self)
        }
    }

    static var revocationFile: ValueFormat<LoadedFile<[RevocationList]>> {
        .init(json: \.file.json) { field, reader throws(Problem) in
            try reader.sources.revocationLists(in: field.value.path(), namedAt: field.value.place)
        }
    }

    static var certificateFile: ValueFormat<LoadedFile<CertificatePool>> {
        .init(json: \.file.json) { field, reader throws(Problem) in
            try reader.sources.certificates(in: field.value.path(), namedAt: field.value.place)
        }
    }

    static var tlsVersion: ValueFormat<TLSVersion> {
        .init(json: \.json) { field, _ throws(Problem) in try field.value.tlsVersion() }
    }

    static var hostName: ValueFormat<HostName> {
        .init(json: \.json) { field, _ throws(Problem) in
            try field.value.parsed("a host name") { text throws(Problem) in try HostName(parsing: text) }
        }
    }

    static var extraCurve: ValueFormat<ExtraCurve> {
        .init(json: \.json) { field, _ throws(Problem) in
            let written = try field.value.string("a curve").lowercased()
            if let curve = ExtraCurve.allCases.first(where: { $0.rawValue.lowercased() == written }) {
                return curve
            }
            let names = ExtraCurve.allCases.map(\.rawValue).joined(separator: ", ")
            throw field.value.unexpected(
                "a further curve",
                hint: "write any of \(names); X25519, P-256, P-384 and P-521 are always offered")
        }
    }

    /// A Boolean that can be true only with a library that has post-quantum key exchange.
    static var postQuantum: ValueFormat<Bool> {
        .init(json: \.json) { field, _ throws(Problem) in
            let isRequired = try field.value.boolean()
            if isRequired, !PostQuantum.isAvailable {
                throw PostQuantum.missing(for: "`\(Setting.postQuantum)`").located(at: field.place)
            }
            return isRequired
        }
    }

    /// A Boolean that can be true only when there is a list of logs.
    static var transparency: ValueFormat<Bool> {
        .init(json: \.json) { field, reader throws(Problem) in
            let isRequired = try field.value.boolean()
            if isRequired, !reader.builder.hasTransparencyLogs {
                throw Problem(
                    "Certificate Transparency cannot be checked without a list of logs", at: field.place,
                    hint: "set `transparency_logs` in pingate.yaml to Google's or Apple's JSON list")
            }
            return isRequired
        }
    }
}

extension PinSet {
    fileprivate var json: JSON {
        ["leaf": leaf, "ca": ca, "any": any, "expires": expires, "enforce": enforce]
    }
}

extension Anchor {
    /// Why this library can use none of the anchor's certificates. Nil if it can use one.
    fileprivate var obstacle: Problem? {
        guard case .file(let loaded) = self else { return nil }
        let certificates = loaded.contents.certificates
        return certificates.allSatisfy { $0.keyObstacle != nil } ? certificates.first?.keyObstacle : nil
    }
}
