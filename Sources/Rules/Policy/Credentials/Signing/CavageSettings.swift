import Support

/// `scheme: cavage`, and `berlin-group`, which is the same with other defaults.
package struct CavageSettings: Hashable, Sendable {
    struct Preset {
        let components: CoveredComponents
        /// Nil if the configuration must give one.
        var keyID: KeyID?
        var certificateHeader: String?
        var unsignedFields: [String] = []

        static let plain = Preset(
            components: CoveredComponents(
                required: [CavageSettings.requestTarget, "host", "date", "digest"], optional: []))

        static let berlinGroup = Preset(
            components: CoveredComponents(
                required: ["digest", "x-request-id", "date"],
                optional: ["psu-id", "psu-corporate-id", "tpp-redirect-uri"]),
            keyID: .template(
                Template(parts: [.text("SN="), .variable(.serial), .text(",CA="), .variable(.escapedIssuer)])),
            certificateHeader: "TPP-Signature-Certificate",
            unsignedFields: ["date", "x-request-id", "digest"])
    }

    package static let requestTarget = "(request-target)"

    package let keyID: KeyID
    package let components: CoveredComponents
    /// The fields that the partner wants even when `components` leaves them out.
    package let unsignedFields: [String]
    package let algorithmLabel: AlgorithmLabel
    package let digest: HashName
    /// The hash's name in the Digest field.
    package let digestLabel: String
    package let header: String
    package let prefix: String
    /// The field that carries the signing certificate, in Base64.
    package let certificateHeader: String?
    let algorithms: [SigningAlgorithm]

    init(_ values: SignatureSettings.Values, preset: Preset) throws(Problem) {
        if values[.keyID] == nil, let standard = preset.keyID {
            keyID = standard
        } else {
            keyID = try KeyID(values.required(.keyID))
        }
        header = try values[.header].map(Credential.header) ?? "Signature"
        let usualPrefix = header.lowercased() == "authorization" ? "Signature " : ""
        prefix = try values[.prefix].map(Credential.prefix) ?? usualPrefix
        components = try CoveredComponents(
            values, standard: preset.components, derived: [Self.requestTarget], ownFields: [header])
        unsignedFields = preset.unsignedFields
        algorithms = try [SigningAlgorithm](
            chosenIn: values, among: [.rsaSHA256, .rsaSHA512, .ecdsaSHA256, .ed25519])
        algorithmLabel = try AlgorithmLabel(values[.algorithmLabel])
        digest = try values[.digest]?.choice(of: HashName.self) ?? .sha256
        let usualLabel = digest.rawValue.uppercased()
        digestLabel = try values[.digestLabel]?.headerWord("a hash's name") ?? usualLabel
        if values[.secret] != nil { try values.refuse(.certificateHeader, needing: "an `identity`") }
        switch values[.certificateHeader] {
        case nil: certificateHeader = preset.certificateHeader
        case let node? where node.isWord("none"): certificateHeader = nil
        case let node?: certificateHeader = try Credential.header(node)
        }
    }
}
