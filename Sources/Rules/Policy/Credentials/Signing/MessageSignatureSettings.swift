import Support

/// `scheme: rfc9421`.
package struct MessageSignatureSettings: Hashable, Sendable {
    /// The components that are no field (RFC 9421, section 2.2).
    package enum Derived: String, CaseIterable, Sendable {
        case method = "@method"
        case targetURI = "@target-uri"
        case authority = "@authority"
        case scheme = "@scheme"
        case requestTarget = "@request-target"
        case path = "@path"
        case query = "@query"
    }

    package let keyID: KeyID
    package let components: CoveredComponents
    package let algorithmLabel: AlgorithmLabel
    package let digest: HashName
    /// The name that ties `Signature` to `Signature-Input`.
    package let label: String
    package let tag: String?
    package let hasNonce: Bool
    package let life: Duration?
    let algorithms: [SigningAlgorithm]

    init(_ values: SignatureSettings.Values) throws(Problem) {
        keyID = try KeyID(values.required(.keyID))
        let standard = CoveredComponents(
            required: ["@method", "@target-uri", "content-digest"],
            optional: values[.components] == nil ? ["content-type"] : [])
        components = try CoveredComponents(
            values, standard: standard, derived: Derived.allCases.map(\.rawValue),
            ownFields: ["Signature", "Signature-Input"])
        algorithms = try [SigningAlgorithm](
            chosenIn: values, among: [.rsaPSSSHA512, .rsaV15SHA256, .ecdsaP256, .ecdsaP384, .ed25519])
        algorithmLabel = try AlgorithmLabel(values[.algorithmLabel])
        digest = try values[.digest]?.choice(of: HashName.self) ?? .sha256
        label = try values[.label].map(Self.label) ?? "sig1"
        tag = try values[.tag]?.headerText("a tag")
        hasNonce = try values[.nonce]?.boolean() ?? false
        life = try values[.expiresIn]?.duration()
    }

    /// A key of a structured field's dictionary (RFC 9651, section 3.2).
    private static func label(_ node: Node) throws(Problem) -> String {
        let label = try node.headerWord("a label")
        guard label.first?.isLetter == true, label == label.lowercased(), !label.contains("~") else {
            throw node.unexpected(
                "a label", hint: "write it in lower case, beginning with a letter, like sig1")
        }
        return label
    }
}
