import Support

/// `scheme: uk-open-banking`.
package struct OpenBankingSettings: Hashable, Sendable {
    package let keyID: KeyID
    /// With the Open Banking Directory, `ORG-ID/SOFTWARE-ID`.
    package let issuer: String
    package let trustAnchor: String
    /// False for banks on version 3.1.3 or earlier, which sign the body as it is.
    package let encodesBody: Bool
    package let header: String

    init(_ values: SignatureSettings.Values) throws(Problem) {
        keyID = try KeyID(values.required(.keyID))
        issuer = try values.required(.issuer, because: ", as ORG-ID/SOFTWARE-ID").string("an issuer")
        trustAnchor = try values[.trustAnchor]?.headerText("a trust anchor's domain") ?? "openbanking.org.uk"
        encodesBody = try values[.b64]?.boolean() ?? true
        header = try values[.header].map(Credential.header) ?? "x-jws-signature"
    }
}
